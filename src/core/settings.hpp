#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "plait/core/deadline.hpp"

namespace plait {

/// The PLAIT_* variables; docs/settings.md explains them.
struct Settings {
  Seconds timeout{1800};
  bool single_copy = true;
  bool verbose = false;

  /// Throws when a variable has a value that makes no sense.
  static Settings from_environment();
};

/// Apart from `Settings`, because making an error must not raise another.
bool stack_traces_wanted() noexcept;

/// An empty variable counts as unset.
std::optional<std::string> environment_text(const char* variable);
std::optional<std::int64_t> environment_integer(const char* variable);

/// Writes a line to stderr when PLAIT_VERBOSE is set.
void log_verbose(const std::string& line);

}  // namespace plait
