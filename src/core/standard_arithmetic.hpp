#pragma once

#include <cfenv>
#include <cstdint>

namespace plait {

/// The host program may flush denormals or round another way, and not alike on all its threads.
/// This undoes that for a scope. Threads started meanwhile inherit the setting.
class StandardArithmetic {
 public:
  StandardArithmetic() : needed_(!is_standard()) {
    if (!needed_) return;
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
    ++undoing_;
  }
  StandardArithmetic(const StandardArithmetic&) = delete;
  StandardArithmetic& operator=(const StandardArithmetic&) = delete;
  ~StandardArithmetic() {
    if (!needed_) return;
    --undoing_;
    std::fesetenv(&callers_);
  }

  /// Whether this thread has a setting of the program's to go back to.
  static bool is_undoing() { return undoing_ > 0; }

 private:
  /// Switching the whole environment takes as long as a small collective.
  static bool is_standard() {
#if defined(__x86_64__)
    constexpr unsigned raised_flags = 0x3F;
    return (__builtin_ia32_stmxcsr() & ~raised_flags) == 0x1F80;
#elif defined(__aarch64__)
    std::uint64_t control = 0;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    return control == 0;
#else
    return false;
#endif
  }

  static inline constinit thread_local int undoing_ = 0;

  bool needed_;
  std::fenv_t callers_;
};

}  // namespace plait
