#pragma once

#include <cstdint>

#include "learn/processor.hpp"

namespace plait::learn::cpu {

/// Processor::activate for the rows from `first` to before `end`, on the calling thread.
void activate_rows(DType dtype, Activation f, const Dropout& dropout, const Matrix& y,
                   const Matrix& slope, std::int64_t first, std::int64_t end);

}  // namespace plait::learn::cpu
