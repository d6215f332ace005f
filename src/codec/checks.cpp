#include "codec/checks.hpp"

#include <cmath>

#include "codec/grid.hpp"
#include "core/fail.hpp"

namespace plait::codec {

void check_bound(ErrorBound bound, DType dtype) {
  const char* name = bound.is_relative ? "rel_error" : "max_error";
  if (!std::isfinite(bound.value) || bound.value < 0) {
    fail(ErrorCode::invalid_argument, "{} is {}; give a finite positive number, or 0 for lossless",
         name, bound.value);
  }
  if (bound.value > 0 && !takes_lossy_bound(dtype)) {
    fail(ErrorCode::invalid_type,
         "{} is {}, but the dtype is {}; only float16, bfloat16, float32 and float64 take a lossy "
         "bound, so give 0 for lossless",
         name, bound.value, info(dtype).name);
  }
}

void check_level(Level level) {
  if (level != Level::fast && level != Level::small) {
    fail(ErrorCode::invalid_argument, "level is {}; give fast or small", static_cast<int>(level));
  }
}

}  // namespace plait::codec
