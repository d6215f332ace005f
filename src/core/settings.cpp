#include "core/settings.hpp"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#include "core/fail.hpp"

namespace plait {
namespace {

std::optional<bool> parse_switch(const char* text) {
  const auto is_one_of = [&](std::initializer_list<const char*> words) {
    return std::ranges::any_of(words,
                               [&](const char* word) { return strcasecmp(text, word) == 0; });
  };
  if (is_one_of({"1", "true", "on", "yes"})) return true;
  if (is_one_of({"0", "false", "off", "no"})) return false;
  return std::nullopt;
}

bool environment_switch(const char* variable, bool fallback) {
  const auto text = environment_text(variable);
  if (!text) return fallback;
  const auto value = parse_switch(text->c_str());
  if (!value) fail(ErrorCode::invalid_argument, "{} is \"{}\"; set it to 1 or 0", variable, *text);
  return *value;
}

template <class Number>
std::optional<Number> environment_number(const char* variable) {
  const auto text = environment_text(variable);
  if (!text) return std::nullopt;
  Number value{};
  const char* end = text->data() + text->size();
  const auto parsed = std::from_chars(text->data(), end, value);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    fail(ErrorCode::invalid_argument, "{} is \"{}\"; set it to a number", variable, *text);
  }
  return value;
}

}  // namespace

Settings Settings::from_environment() {
  Settings settings;
  if (const auto seconds = environment_number<double>("PLAIT_TIMEOUT")) {
    if (!(*seconds > 0)) {
      fail(ErrorCode::invalid_argument,
           "PLAIT_TIMEOUT is {}; set it to a positive number of seconds", *seconds);
    }
    settings.timeout = Seconds(*seconds);
  }
  settings.single_copy = environment_switch("PLAIT_SINGLE_COPY", settings.single_copy);
  settings.verbose = environment_switch("PLAIT_VERBOSE", settings.verbose);
  environment_switch("PLAIT_STACK_TRACES", false);
  return settings;
}

bool stack_traces_wanted() noexcept {
  const char* text = std::getenv("PLAIT_STACK_TRACES");
  return text != nullptr && parse_switch(text).value_or(false);
}

std::optional<std::string> environment_text(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr || *text == '\0') return std::nullopt;
  return text;
}

std::optional<std::int64_t> environment_integer(const char* variable) {
  return environment_number<std::int64_t>(variable);
}

void log_verbose(const std::string& line) {
  if (Settings::from_environment().verbose) std::fputs(("plait: " + line + "\n").c_str(), stderr);
}

}  // namespace plait
