#pragma once

#include <cstdint>
#include <string_view>

namespace plait {

/// The values appear in the C interface, so they never change.
enum class Op : std::uint8_t { sum, avg, product, min, max, band, bor, bxor, premul_sum };

std::string_view name(Op op);

struct ReduceOp {
  Op kind = Op::sum;
  double factor = 1;  ///< What `premul_sum` multiplies this rank's values by.

  constexpr ReduceOp(Op op = Op::sum, double premultiplier = 1) : kind(op), factor(premultiplier) {}
};

}  // namespace plait
