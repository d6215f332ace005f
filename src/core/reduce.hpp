#pragma once

#include <cstddef>
#include <span>

#include "plait/core/dtype.hpp"
#include "plait/core/reduce_op.hpp"

namespace plait {

/// Sources are combined first to last, and floats narrower than 32 bits in float32, so the result
/// depends on neither the instruction set nor how a tensor is cut into chunks.
struct Reduction {
  DType dtype;
  Op op;  ///< `avg` and `premul_sum` are sums; the next two members make the difference.
  const double* weights = nullptr;  ///< One for each source.
  int divisor = 1;                  ///< Integers are summed exactly and rounded toward zero.

  [[nodiscard]] bool scales() const { return weights != nullptr || divisor != 1; }
};

using Sources = std::span<const std::byte* const>;
using Outputs = std::span<std::byte* const>;

/// Throws unless `op` means something for `dtype`.
void check_reducible(DType dtype, ReduceOp op);

/// Writes the result to every output. An output may be one of the sources. No alignment is needed.
void reduce(const Reduction& reduction, Sources sources, Outputs outputs, std::size_t bytes);

/// The same for every case, an element at a time; `reduce` uses it where SIMD has no instruction.
void reduce_scalar(const Reduction& reduction, Sources sources, Outputs outputs, std::size_t bytes);

}  // namespace plait
