#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "plait/learn/setup.hpp"

namespace plait::learn {

/// A YAML value with its line. Aliases and merge keys are resolved, and repeated keys are kept.
struct Yaml {
  enum class Kind : std::uint8_t { null, scalar, list, map };
  using Pointer = std::shared_ptr<const Yaml>;

  Kind kind = Kind::null;
  int line = 1;
  std::string text{};
  std::vector<Pointer> items{};  ///< A map has its keys and values in turn.
};

inline constexpr std::size_t max_configuration_bytes = std::size_t{4} << 20;

Yaml::Pointer parse_yaml(const Source& source);

/// For a file that was refused: throws if it has a common slip that no other message would name.
void refuse_likely_cause(const Source& source);

/// Quoted, if YAML needs that.
std::string yaml_string(const std::string& text);

[[noreturn]] void refuse_line(const std::string& origin, int line, std::string_view problem);

}  // namespace plait::learn
