#pragma once

#include "core/fail.hpp"
#include "plait/codec/codec.hpp"
#include "plait_codec.h"

namespace plait::capi {

inline ErrorBound bound_of(const plait_compression_t& how) {
  if (how.rel_error == 0) return ErrorBound::absolute(how.max_error);
  if (how.max_error == 0) return ErrorBound::relative(how.rel_error);
  fail(ErrorCode::invalid_argument, "max_error is {} and rel_error is {}; leave one of them 0",
       how.max_error, how.rel_error);
}

inline Level level_of(const plait_compression_t& how) {
  return how.fast ? Level::fast : Level::small;
}

}  // namespace plait::capi
