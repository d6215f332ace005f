#pragma once

#include <string>
#include <utility>
#include <vector>

namespace plait {

const char* version() noexcept;

/// Facts about this build and machine as (label, value): SIMD target, plug-ins, settings.
std::vector<std::pair<std::string, std::string>> about();

}  // namespace plait
