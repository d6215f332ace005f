#pragma once

#include <string>

#include "plait/learn/array.hpp"
#include "plait/learn/setup.hpp"

namespace plait::learn {

/// The call that this thread is in.
const Call& current_call();

class CallScope {
 public:
  explicit CallScope(const Call& call);
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();

 private:
  Call outer_;
};

/// As the caller writes it: `[16, 4]`, or `(4, 16)` in a call from Fortran.
std::string describe(const Shape& shape);

/// Throws `invalid_argument`. For the files that include torch, and so cannot include fmt.
[[noreturn]] void refuse(const std::string& message);

}  // namespace plait::learn
