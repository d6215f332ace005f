#include "learn/config/section.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <utility>

#include "learn/config/words.hpp"
#include "plait/core/error.hpp"

namespace plait::learn {
namespace {

constexpr double largest_integer = 9007199254740992.0;  // Beyond 2^53, a double skips some.
const Yaml nothing;

bool lies_in(double value, Range range) {
  return (range.open_below ? value > range.low : value >= range.low) &&
         (range.open_above ? value < range.high : value <= range.high);
}

std::string describe(Range range, double value) {
  std::vector<std::string> limits;
  if (range.low > any_number.low || value < any_number.low) {
    limits.push_back(fmt::format("{} {}", range.open_below ? "above" : "at least", range.low));
  }
  if (range.high < any_number.high || value > any_number.high) {
    limits.push_back(fmt::format("{} {}", range.open_above ? "below" : "at most", range.high));
  }
  return fmt::format("{}", fmt::join(limits, " and "));
}

/// Some value of the range, to go on with after a problem.
double inside(Range range) {
  return std::clamp(range.open_above ? 0.0 : 1.0, range.low, range.high);
}

}  // namespace

Section::Section(const std::string& origin, const Yaml& node, std::string path, int line, int depth)
    : origin_(origin), node_(node), path_(std::move(path)), line_(line), depth_(depth) {}

std::string Section::read(const Source& source, const Body& body) {
  try {
    const Yaml::Pointer root = parse_yaml(source);
    return Section(source.origin, *root, "", root->line, 0).run(body);
  } catch (const Error&) {
    refuse_likely_cause(source);
    throw;
  }
}

std::string Section::run(const Body& body) {
  if (node_.kind != Yaml::Kind::map && node_.kind != Yaml::Kind::null) {
    refuse_line(origin_, line_,
                fmt::format("{} must hold lines of the form `key: value`, with a space after the "
                            "colon, but is {}",
                            path_.empty() ? "the file" : path_,
                            node_.kind == Yaml::Kind::list ? "a list" : quote(node_.text)));
  }
  body(*this);
  check_keys();
  if (problem_) std::rethrow_exception(problem_);
  return std::move(resolved_);
}

void Section::check_keys() const {
  const std::string place = path_.empty() ? "" : " in " + path_;
  const char* noun = path_.empty() ? "section" : "key";
  std::map<std::string, int> seen;
  for (std::size_t i = 0; i < node_.items.size(); i += 2) {
    const Yaml& key = *node_.items[i];
    const std::string name = normal(key.text);
    if (std::ranges::none_of(known_, [&](const auto& known) { return normal(known) == name; })) {
      refuse_line(origin_, key.line,
                  fmt::format("unknown {} {}{}; {}", noun, quote(key.text), place,
                              suggest(key.text, known_)));
    }
    if (const auto [earlier, is_new] = seen.emplace(name, key.line); !is_new) {
      refuse_line(origin_, key.line,
                  fmt::format("the {} {}{} is repeated; it first stands on line {}", noun,
                              quote(key.text), place, earlier->second));
    }
  }
}

std::string Section::normal(std::string_view key) const {
  return depth_ == 0 ? std::string(key) : folded(key);
}

std::optional<std::size_t> Section::position(std::string_view key) const {
  const std::string name = normal(key);
  for (std::size_t i = 0; i < node_.items.size(); i += 2) {
    if (normal(node_.items[i]->text) == name) return i;
  }
  return {};
}

bool Section::has(std::string_view key) const { return position(key).has_value(); }

bool Section::has_near(std::string_view key) const {
  for (std::size_t i = 0; i < node_.items.size(); i += 2) {
    if (edit_distance(folded(node_.items[i]->text), key) <= 2) return true;
  }
  return false;
}

int Section::line_of(std::string_view key) const {
  const auto at = position(key);
  return at ? node_.items[*at]->line : line_;
}

void Section::ignore(std::string_view key) { known_.emplace_back(key); }

const Yaml* Section::find(std::string_view key, bool required) {
  ignore(key);
  if (const auto at = position(key)) return node_.items[*at + 1].get();
  if (required) hold(line_, key, "is required, but missing");
  return nullptr;
}

void Section::hold(int line, std::string_view key, const std::string& problem) {
  if (problem_) return;
  try {
    refuse_line(origin_, line,
                fmt::format("{}{}{} {}", path_, path_.empty() ? "" : ".", key, problem));
  } catch (const Error&) {
    problem_ = std::current_exception();
  }
}

void Section::require(bool holds, std::string_view key, const std::string& problem) {
  if (!holds) hold(line_of(key), key, problem);
}

void Section::note(std::string_view key, const std::string& value) {
  resolved_ += fmt::format("{:{}}{}:{}{}\n", "", 2 * depth_, key, value.empty() ? "" : " ", value);
}

void Section::enter(std::string_view key, const Yaml& node, int line, const Body& body,
                    bool is_item) {
  const std::string path = fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key);
  try {
    std::string inner = Section(origin_, node, path, line, depth_ + (is_item ? 2 : 1)).run(body);
    if (is_item) {
      inner[2 * depth_ + 2] = '-';
    } else if (!inner.empty()) {
      note(key, "");
    }
    resolved_ += inner;
  } catch (const Error&) {
    if (!problem_) problem_ = std::current_exception();
  }
}

bool Section::section(std::string_view key, const Body& body, bool required) {
  const Yaml* node = find(key, required);
  if (node != nullptr) enter(key, *node, line_of(key), body, false);
  return node != nullptr;
}

void Section::settings(std::string_view key, const Body& body) {
  if (!section(key, body)) enter(key, nothing, line_, body, false);
}

bool Section::sections(std::string_view key,
                       const std::function<void(Section&, std::size_t)>& body) {
  const Yaml* node = find(key, false);
  if (node == nullptr) return false;
  std::size_t index = 0;
  const Body read_one = [&](Section& item) { body(item, index); };
  if (node->kind != Yaml::Kind::list) {
    enter(key, *node, line_of(key), read_one, false);
    return true;
  }
  note(key, "");
  for (; index < node->items.size() && !problem_; ++index) {
    const Yaml& item = *node->items[index];
    if (item.kind == Yaml::Kind::null) {
      resolved_ += fmt::format("{:{}}- null\n", "", 2 * depth_ + 2);
    } else {
      enter(key, item, item.line, read_one, true);
    }
  }
  return true;
}

const Yaml* Section::scalar(std::string_view key, bool required) {
  const Yaml* value = find(key, required);
  if (value == nullptr) return nullptr;
  if (value->kind == Yaml::Kind::list && value->items.size() == 1) value = value->items[0].get();
  if (value->kind == Yaml::Kind::scalar) return value;
  require(false, key, value->kind == Yaml::Kind::null ? "has no value" : "takes a single value");
  return nullptr;
}

double Section::to_number(std::string_view key, const Yaml& value, Range range, bool whole) {
  const std::optional<double> number = parse_number(value.text);
  if (whole) range.high = std::min(range.high, largest_integer);
  std::string problem;
  if (!number || !std::isfinite(*number)) {
    const bool has_comma = value.text.contains(',');
    problem =
        has_comma ? "a number; write decimals with a point, and lists in [brackets]" : "a number";
  } else if (whole && *number != std::floor(*number)) {
    problem = "a whole number";
  } else if (!lies_in(*number, range)) {
    problem = describe(range, *number);
  } else {
    return *number;
  }
  hold(value.line, key, fmt::format("is {}, but must be {}", quote(value.text), problem));
  return inside(range);
}

std::vector<double> Section::to_numbers(std::string_view key, const Yaml& value, Range range,
                                        bool whole) {
  if (value.kind == Yaml::Kind::scalar) return {to_number(key, value, range, whole)};
  require(value.kind == Yaml::Kind::list, key, "must be a list of numbers, such as [1, 2]");
  std::vector<double> values;
  values.reserve(value.items.size());
  for (const auto& item : value.items) values.push_back(to_number(key, *item, range, whole));
  return values;
}

double Section::number(std::string_view key, Range range, std::optional<double> fallback) {
  const Yaml* value = scalar(key, !fallback);
  const double result =
      value ? to_number(key, *value, range, false) : fallback.value_or(inside(range));
  note(key, fmt::format("{}", result));
  return result;
}

std::int64_t Section::integer(std::string_view key, Range range,
                              std::optional<std::int64_t> fallback) {
  const Yaml* value = scalar(key, !fallback);
  const auto result = static_cast<std::int64_t>(value ? to_number(key, *value, range, true)
                                                      : fallback.value_or(inside(range)));
  note(key, std::to_string(result));
  return result;
}

bool Section::flag(std::string_view key, bool fallback) {
  static const std::map<std::string, bool> words{
      {"true", true}, {"yes", true},  {"on", true},     {"false", false},
      {"no", false},  {"off", false}, {".true.", true}, {".false.", false}};
  bool result = fallback;
  if (const Yaml* value = scalar(key, false)) {
    const auto word = words.find(folded(value->text));
    const double number = parse_number(value->text).value_or(0.5);
    require(word != words.end() || number == std::floor(number), key,
            fmt::format("is {}, but must be true or false", quote(value->text)));
    result = word != words.end() ? word->second : number != 0;
  }
  note(key, result ? "true" : "false");
  return result;
}

std::string Section::text(std::string_view key) {
  const Yaml* value = scalar(key, true);
  std::string result = value ? value->text : "";
  note(key, yaml_string(result));
  return result;
}

std::string Section::file(std::string_view key) {
  std::string name = text(key);
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(name, unreadable)) {
    resolved_.insert(resolved_.size() - 1, "  # not found from the working folder");
  }
  return name;
}

std::size_t Section::choice(std::string_view key, Choices choices,
                            std::optional<std::size_t> fallback) {
  std::size_t index = fallback.value_or(0);
  if (const Yaml* value = scalar(key, !fallback)) {
    const auto found =
        std::ranges::find(choices, key == "type" ? folded(value->text) : value->text);
    if (found != choices.end()) {
      index = found - choices.begin();
    } else {
      require(false, key,
              fmt::format("is {}, which is unknown; {}", quote(value->text),
                          suggest(value->text, {choices.begin(), choices.end()})));
    }
  }
  note(key, std::string(choices[index]));
  return index;
}

std::vector<double> Section::numbers(std::string_view key, Range range,
                                     std::optional<double> fallback) {
  const Yaml* value = find(key, !fallback);
  std::vector<double> values =
      value ? to_numbers(key, *value, range, false) : std::vector<double>();
  require(value == nullptr || !values.empty(), key, "has no value");
  if (values.empty()) values = {fallback.value_or(inside(range))};
  note(key, values.size() == 1 ? fmt::format("{}", values[0])
                               : fmt::format("[{}]", fmt::join(values, ", ")));
  return values;
}

std::vector<std::int64_t> Section::integers(std::string_view key, Range range,
                                            std::size_t least_count) {
  const Yaml* value = find(key, true);
  const auto numbers = value ? to_numbers(key, *value, range, true) : std::vector<double>();
  std::vector<std::int64_t> values(numbers.begin(), numbers.end());
  require(values.size() >= least_count, key,
          fmt::format("has {} numbers, but needs at least {}", values.size(), least_count));
  values.resize(std::max(values.size(), least_count), 1);
  note(key, fmt::format("[{}]", fmt::join(values, ", ")));
  return values;
}

}  // namespace plait::learn
