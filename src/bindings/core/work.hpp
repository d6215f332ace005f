#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <memory>

#include "bindings/core/call.hpp"
#include "plait/comm/work.hpp"

namespace plait::bindings {

struct HeldLoans;

/// `plait.Work`. Dropped before it is done, it hands its arrays to the call. Plait's threads never
/// take the GIL, so `return_loans` is what releases them afterwards.
class PythonWork {
 public:
  /// A null `result` stands for the sender of a receive.
  PythonWork(Work work, Loans loans, nb::object result, nb::object communicator);
  PythonWork(PythonWork&&) = delete;
  ~PythonWork();

  nb::object wait(nb::handle timeout);
  bool done();
  nb::object exception();

 private:
  Work work_;
  std::unique_ptr<HeldLoans> held_;
  nb::object result_;
  nb::object communicator_;
  bool known_done_ = false;
};

/// Releases the arrays of dropped calls that have finished since. Needs the GIL.
void return_loans() noexcept;

/// The Python exception for `error`, or None.
nb::object to_python_exception(const std::exception_ptr& error);

void bind_work(nb::module_& module);

}  // namespace plait::bindings
