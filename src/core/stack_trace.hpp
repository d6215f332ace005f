#pragma once

#include <string_view>

namespace plait {

/// Writes the calling thread's native stack to stderr.
void print_stack_trace(std::string_view heading);

}  // namespace plait
