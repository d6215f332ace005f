#include "bindings/core/work.hpp"

#include <atomic>
#include <utility>

#include "bindings/core/gil.hpp"

namespace plait::bindings {

struct HeldLoans {
  Loans loans;
  HeldLoans* next = nullptr;
};

namespace {

using nb::literals::operator""_a;

// A lock-free stack, because a mutex could be held at a fork or be gone at exit.
constinit std::atomic<HeldLoans*> finished{nullptr};

void mark_finished(HeldLoans* held) noexcept {
  held->next = finished.load(std::memory_order_relaxed);
  while (!finished.compare_exchange_weak(held->next, held, std::memory_order_release,
                                         std::memory_order_relaxed)) {
  }
}

}  // namespace

PythonWork::PythonWork(Work work, Loans loans, nb::object result, nb::object communicator)
    : work_(std::move(work)),
      held_(std::make_unique<HeldLoans>(HeldLoans{std::move(loans)})),
      result_(std::move(result)),
      communicator_(std::move(communicator)) {}

PythonWork::~PythonWork() {
  if (known_done_) return;
  HeldLoans* held = held_.release();
  try {
    work_.then([held](const std::exception_ptr&) { mark_finished(held); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): keeping the arrays is safe.
  }
  return_loans();
}

nb::object PythonWork::wait(nb::handle timeout) {
  const Timeout limit = to_timeout(timeout);
  without_gil([&] { work_.wait(limit); });
  known_done_ = true;
  return_loans();
  return result_ ? result_ : nb::int_(work_.source());
}

bool PythonWork::done() {
  // Asking may move data.
  if (!known_done_ && without_gil([&] { return work_.done(); })) known_done_ = true;
  return known_done_;
}

nb::object PythonWork::exception() { return to_python_exception(done() ? work_.error() : nullptr); }

void return_loans() noexcept {
  if (finished.load(std::memory_order_relaxed) == nullptr) return;
  HeldLoans* held = finished.exchange(nullptr, std::memory_order_acquire);
  while (held != nullptr) delete std::exchange(held, held->next);
}

nb::object to_python_exception(const std::exception_ptr& error) {
  if (!error) return nb::none();
  try {
    // By way of a bound function, so that every translator has its turn.
    nb::cpp_function([error] { std::rethrow_exception(error); })();
  } catch (const nb::python_error& raised) {
    return nb::borrow(raised.value());
  }
  return nb::none();
}

void bind_work(nb::module_& module) {
  nb::class_<PythonWork>(module, "Work", nb::is_generic(),
                         "A call that runs in the background. Leave its arrays alone until it is "
                         "done. Dropping it neither waits nor cancels.")
      .def("wait", &PythonWork::wait, "timeout"_a = nb::none(),
           "Returns what the blocking form of the call returns, or raises its error. If `timeout` "
           "passes first, this raises and the call goes on.")
      .def("done", &PythonWork::done, "Whether the call has finished or failed. Never waits.")
      .def("exception", &PythonWork::exception,
           "The error of a call that has failed, otherwise None. Never waits.");
}

}  // namespace plait::bindings
