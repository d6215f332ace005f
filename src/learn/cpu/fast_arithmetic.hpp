#pragma once

#include <cstdint>

#include "core/standard_arithmetic.hpp"

namespace plait::learn::cpu {

/// For a scope, the thread rounds to nearest, traps nothing, and takes denormals for zero. Adam's
/// moments of a dead unit decay into denormals, each of which would cost over a hundred cycles.
#if defined(__x86_64__)
class FastArithmetic {
 public:
  FastArithmetic() : callers_(__builtin_ia32_stmxcsr()) {
    __builtin_ia32_ldmxcsr(mode | (callers_ & raised_flags));
  }
  FastArithmetic(const FastArithmetic&) = delete;
  FastArithmetic& operator=(const FastArithmetic&) = delete;
  ~FastArithmetic() { __builtin_ia32_ldmxcsr(callers_); }

 private:
  static constexpr unsigned mode = 0x9FC0;
  static constexpr unsigned raised_flags = 0x3F;
  unsigned callers_;
};
#else
/// Arm's cores compute with denormals at full speed.
using FastArithmetic = StandardArithmetic;
#endif

}  // namespace plait::learn::cpu
