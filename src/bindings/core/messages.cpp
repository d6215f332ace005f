#include <nanobind/stl/unique_ptr.h>

#include <cstdint>
#include <memory>
#include <utility>

#include "bindings/core/communicator.hpp"

namespace plait::bindings {
namespace {

using nb::literals::operator""_a;

void send(const PythonCommunicator& self, nb::handle x, int destination, std::int64_t tag,
          nb::handle timeout) {
  return_loans();
  const Array array = borrow_array(x, Access::read, "x");
  const Timeout limit = to_timeout(timeout);
  without_gil([&] { self->send(array.view, destination, tag, limit); });
}

int recv(const PythonCommunicator& self, nb::handle out, int source, std::int64_t tag,
         nb::handle timeout) {
  return_loans();
  const Array array = borrow_array(out, Access::write, "out");
  const Timeout limit = to_timeout(timeout);
  return without_gil([&] { return self->recv(array.view, source, tag, limit); });
}

template <Access access>
std::unique_ptr<PythonWork> start(nb::pointer_and_handle<PythonCommunicator> self, nb::handle array,
                                  int peer, std::int64_t tag) {
  constexpr bool sends = access == Access::read;
  return_loans();
  const Communicator& group = **self.p;
  Loans loans;
  const TensorView view = loans.hold(borrow_array(array, access, sends ? "x" : "out"));
  Work work = without_gil(
      [&] { return sends ? group.isend(view, peer, tag) : group.irecv(view, peer, tag); });
  return std::make_unique<PythonWork>(std::move(work), std::move(loans),
                                      sends ? nb::none() : nb::object(), nb::borrow(self.h));
}

}  // namespace

void bind_messages(nb::class_<PythonCommunicator>& type) {
  const auto tag = "tag"_a = 0;
  const auto source = "source"_a = any_source;
  const auto timeout = "timeout"_a = nb::none();
  type.def("send", &send, "x"_a.none(), "destination"_a, tag, nb::kw_only(), timeout,
           "Sends `x`. It may wait for the receive, which needs the same dtype and size.")
      .def("recv", &recv, "out"_a.none(), source, tag, nb::kw_only(), timeout,
           "Fills `out` with a message, by default from any rank, and returns the sender.")
      .def("isend", &start<Access::read>, "x"_a.none(), "destination"_a, tag,
           "Starts `send` in the background.")
      .def("irecv", &start<Access::write>, "out"_a.none(), source, tag,
           "Starts `recv` in the background.");
}

}  // namespace plait::bindings
