#pragma once

#include <string>
#include <string_view>

#include "plait/learn/array.hpp"

namespace plait::learn {

/// The cause in a message of torch's, without its tracebacks, on one line.
std::string short_cause(std::string_view message);

/// Such as `float32 [16, 4] and int64 [2]`, in the caller's index order.
std::string describe(Arrays arrays);

/// Throws `invalid_argument`, for a network or loss that torch could not run on these arrays.
[[noreturn]] void refuse_run(const std::string& origin, Arrays inputs, const std::string& cause);

}  // namespace plait::learn
