#pragma once

// The grid that values are rounded to.

#include <cstdint>
#include <type_traits>

#include "plait/codec/codec.hpp"

namespace plait::codec {

template <DType dtype>
struct Element {
  /// As it is stored.
  using Bits =
      std::conditional_t<dtype == DType::float64, std::uint64_t,
                         std::conditional_t<dtype == DType::float32, std::uint32_t, std::uint16_t>>;
  /// As it is computed with.
  using Real = std::conditional_t<dtype == DType::float64, double, float>;
  static constexpr DType type = dtype;
};

inline constexpr float greatest_float16 = 65504;

constexpr bool takes_lossy_bound(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 || dtype == DType::float32 ||
         dtype == DType::float64;
}

/// Calls `function(Element<dtype>{})` for a dtype that takes a lossy bound.
template <class Function>
auto with_element(DType dtype, Function function) {
  if (dtype == DType::float16) return function(Element<DType::float16>{});
  if (dtype == DType::bfloat16) return function(Element<DType::bfloat16>{});
  if (dtype == DType::float32) return function(Element<DType::float32>{});
  return function(Element<DType::float64>{});
}

/// A value `x` has the code `round(x * inverse)`, or 0 if that product exceeds `max_code`. It is a
/// miss, and is stored as it is, unless `|x - code * step| <= limit`. All four numbers are exact in
/// the element's `Real`.
struct Grid {
  double step;
  double inverse;
  double limit;
  double max_code;
};

/// The widest step that keeps `bound`. An array of one value, as `range` may tell, gets that value.
double choose_step(DType dtype, double bound, ValueRange range);

bool is_valid_step(DType dtype, double step);

/// The greatest power of two that does not exceed `step`.
double binary_step(double step);

Grid make_grid(DType dtype, double bound, double step);

}  // namespace plait::codec
