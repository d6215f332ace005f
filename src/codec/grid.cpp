#include "codec/grid.hpp"

#include <algorithm>
#include <cmath>

namespace plait::codec {
namespace {

// Leaves room for the rounding of `x * inverse` and `code * step`, so that small codes never miss.
constexpr double step_margin = 1 - 0x1p-12;

// Between these, a step and its inverse are normal numbers.
double least_step(DType dtype) { return dtype == DType::float64 ? 0x1p-1022 : 0x1p-126; }

double greatest_step(DType dtype) {
  if (dtype == DType::float16) return 0x1p15;
  return dtype == DType::float64 ? 0x1p1022 : 0x1p126;
}

double round_down_to_real(DType dtype, double value) {
  if (dtype == DType::float64) return value;
  const auto nearest = static_cast<float>(value);
  return nearest > value ? std::nextafter(nearest, 0.0F) : nearest;
}

double limit_for(DType dtype, double bound) {
  return round_down_to_real(dtype, std::min(bound, greatest_step(dtype) / 2));
}

}  // namespace

double choose_step(DType dtype, double bound, ValueRange range) {
  if (range.least == range.greatest && is_valid_step(dtype, std::abs(range.least))) {
    return std::abs(range.least);
  }
  const double widest = 2 * limit_for(dtype, bound);
  if (widest * step_margin < least_step(dtype)) return least_step(dtype);
  // A multiple of a power of two that is near a 16-bit value is itself one, so nothing is lost when
  // it is narrowed. With any other step, narrowing would push a large share over the bound.
  if (info(dtype).bytes == 2) return binary_step(widest);
  return round_down_to_real(dtype, widest * step_margin);
}

bool is_valid_step(DType dtype, double step) {
  return step >= least_step(dtype) && step <= greatest_step(dtype) &&
         round_down_to_real(dtype, step) == step;
}

double binary_step(double step) { return std::ldexp(1.0, std::ilogb(step)); }

Grid make_grid(DType dtype, double bound, double step) {
  const double finite_codes =
      dtype == DType::float16 ? std::floor(greatest_float16 / step) : 0x1p30;
  return {.step = step,
          .inverse = dtype == DType::float64 ? 1 / step : 1 / static_cast<float>(step),
          .limit = limit_for(dtype, bound),
          .max_code = round_down_to_real(dtype, std::min(finite_codes, 0x1p30))};
}

}  // namespace plait::codec
