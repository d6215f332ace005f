#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learn/config/yaml.hpp"

namespace plait::learn {

/// The numbers that a key takes. The largest still fits a float32.
struct Range {
  double low = -1e38;
  double high = 1e38;
  bool open_below = false;
  bool open_above = false;
};
inline constexpr Range any_number{};
inline constexpr Range not_negative{.low = 0};
inline constexpr Range positive{.low = 0, .open_below = true};
inline constexpr Range fraction{.low = 0, .high = 1};
inline constexpr Range below_one{.low = 0, .high = 1, .open_above = true};
inline constexpr Range at_least_one{.low = 1};

using Choices = std::span<const std::string_view>;

/// Reads one map of a configuration. A key without a default is required. The keys that were asked
/// for are the valid ones. So a problem is held back, and a harmless value returned, until all have
/// been asked for: a misspelt key then comes first, as the likely cause.
class Section {
 public:
  using Body = std::function<void(Section&)>;

  /// Calls `body` with the top level. Returns the values in effect, as YAML.
  static std::string read(const Source& source, const Body& body);

  /// These return false, without calling `body`, for a section that is not there.
  bool section(std::string_view key, const Body& body, bool required = false);
  /// A section, or a list of them in which some may be null.
  bool sections(std::string_view key, const std::function<void(Section&, std::size_t)>& body);
  /// Reads a section that is not there as an empty one.
  void settings(std::string_view key, const Body& body);

  [[nodiscard]] bool has(std::string_view key) const;
  [[nodiscard]] bool has_near(std::string_view key) const;
  [[nodiscard]] bool has_problem() const { return problem_ != nullptr; }
  /// Accepts a key that has no effect.
  void ignore(std::string_view key);

  double number(std::string_view key, Range range, std::optional<double> fallback = {});
  std::int64_t integer(std::string_view key, Range range,
                       std::optional<std::int64_t> fallback = {});
  bool flag(std::string_view key, bool fallback);
  std::string text(std::string_view key);
  std::string file(std::string_view key);

  /// The index of the value among `choices`. The value of the key `type` may have any case.
  std::size_t choice(std::string_view key, Choices choices,
                     std::optional<std::size_t> fallback = {});

  /// A single number counts as a list of one.
  std::vector<double> numbers(std::string_view key, Range range,
                              std::optional<double> fallback = {});
  std::vector<std::int64_t> integers(std::string_view key, Range range, std::size_t least_count);

  /// For a rule that spans keys.
  void require(bool holds, std::string_view key, const std::string& problem);

 private:
  Section(const std::string& origin, const Yaml& node, std::string path, int line, int depth);

  std::string run(const Body& body);
  void enter(std::string_view key, const Yaml& node, int line, const Body& body, bool is_item);
  [[nodiscard]] std::optional<std::size_t> position(std::string_view key) const;
  [[nodiscard]] int line_of(std::string_view key) const;
  [[nodiscard]] std::string normal(std::string_view key) const;
  const Yaml* find(std::string_view key, bool required);
  const Yaml* scalar(std::string_view key, bool required);
  double to_number(std::string_view key, const Yaml& value, Range range, bool whole);
  std::vector<double> to_numbers(std::string_view key, const Yaml& value, Range range, bool whole);
  void check_keys() const;
  void hold(int line, std::string_view key, const std::string& problem);
  void note(std::string_view key, const std::string& value);

  const std::string& origin_;
  const Yaml& node_;
  std::string path_;
  int line_;
  int depth_;
  std::vector<std::string> known_;
  std::exception_ptr problem_;
  std::string resolved_;
};

}  // namespace plait::learn
