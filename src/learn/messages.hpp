#pragma once

#include <string>

#include "core/standard_arithmetic.hpp"
#include "plait/learn/array.hpp"
#include "plait/learn/setup.hpp"

namespace plait::learn {

/// The call that this thread is in.
const Call& current_call();

/// Around every public call. A solver may trap on NaN or flush denormals, so that is undone too.
class CallScope {
 public:
  explicit CallScope(const Call& call = {});
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();

 private:
  StandardArithmetic arithmetic_;
  Call outer_;
};

/// As the caller writes it: `[16, 4]`, or `(4, 16)` in a call from Fortran.
std::string describe(const Shape& shape);

/// Throws `invalid_argument`. For the files that include torch, and so cannot include fmt.
[[noreturn]] void refuse(const std::string& message);

}  // namespace plait::learn
