#pragma once

#include <cfenv>

namespace plait::codec {

/// The host program may flush denormals or round another way, which would break the bound. Threads
/// started meanwhile inherit the setting.
class StandardArithmetic {
 public:
  StandardArithmetic() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  StandardArithmetic(const StandardArithmetic&) = delete;
  StandardArithmetic& operator=(const StandardArithmetic&) = delete;
  ~StandardArithmetic() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

}  // namespace plait::codec
