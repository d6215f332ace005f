#pragma once

#include <exception>
#include <utility>

#include "plait_core.h"

namespace plait::capi {

/// The result code for `error`, which may be null. Its message becomes the thread's last error.
plait_result_t report(const std::exception_ptr& error) noexcept;

/// The body of every C function runs in here, so that no exception reaches C.
template <class Body>
plait_result_t guarded(Body&& body) {
  try {
    std::forward<Body>(body)();
    return PLAIT_RESULT_SUCCESS;
  } catch (...) {
    // What is no C++ exception is a thread's cancellation, and stopping that aborts the process.
    if (!std::current_exception()) throw;
    return report(std::current_exception());
  }
}

[[noreturn]] void refuse_null(const char* name);

/// What a pointer argument points to.
template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) refuse_null(name);
  return *pointer;
}

}  // namespace plait::capi
