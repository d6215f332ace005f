#pragma once

#include <Python.h>
#include <unistd.h>

#include <utility>

namespace plait::bindings {

/// Lets other Python threads run.
class GilRelease {
 public:
  GilRelease() = default;
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

  ~GilRelease() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // Before 3.14, Python unwinds a daemon thread that wants the GIL during finalisation. Out of
      // a destructor that would abort the process, so the thread sleeps until the exit instead.
      for (;;) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

template <class Function>
decltype(auto) without_gil(Function&& function) {
  const GilRelease release;
  return std::forward<Function>(function)();
}

}  // namespace plait::bindings
