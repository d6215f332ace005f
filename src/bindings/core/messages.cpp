#include <nanobind/stl/unique_ptr.h>

#include <cstdint>
#include <memory>
#include <utility>

#include "bindings/core/communicator.hpp"

namespace plait::bindings {
namespace {

using nb::literals::operator""_a;

void send(const PythonCommunicator& self, nb::handle x, int destination, std::int64_t tag,
          Bound max_error, Bound rel_error, nb::handle level, nb::handle timeout) {
  return_loans();
  const auto compression = to_compression(max_error, rel_error, level);
  const Array array = borrow_array(x, Access::read, "x");
  const Timeout limit = to_timeout(timeout);
  without_gil([&] { self->send(array.view, destination, tag, limit, compression); });
}

int recv(const PythonCommunicator& self, nb::handle out, int source, std::int64_t tag,
         nb::handle timeout) {
  return_loans();
  const Array array = borrow_array(out, Access::write, "out");
  const Timeout limit = to_timeout(timeout);
  return without_gil([&] { return self->recv(array.view, source, tag, limit); });
}

using Self = nb::pointer_and_handle<PythonCommunicator>;

template <class Start>
std::unique_ptr<PythonWork> start(Self self, nb::handle array, Access access, const Start& begin) {
  const bool sends = access == Access::read;
  return_loans();
  Loans loans;
  const TensorView view = loans.hold(borrow_array(array, access, sends ? "x" : "out"));
  Work work = without_gil([&] { return begin(**self.p, view); });
  return std::make_unique<PythonWork>(std::move(work), std::move(loans),
                                      sends ? nb::none() : nb::object(), nb::borrow(self.h));
}

auto isend(Self self, nb::handle x, int destination, std::int64_t tag, Bound max_error,
           Bound rel_error, nb::handle level) {
  const auto compression = to_compression(max_error, rel_error, level);
  return start(self, x, Access::read, [&](const Communicator& group, const TensorView& view) {
    return group.isend(view, destination, tag, compression);
  });
}

auto irecv(Self self, nb::handle out, int source, std::int64_t tag) {
  return start(self, out, Access::write, [&](const Communicator& group, const TensorView& view) {
    return group.irecv(view, source, tag);
  });
}

}  // namespace

void bind_messages(nb::class_<PythonCommunicator>& type) {
  const auto tag = "tag"_a = 0;
  const auto source = "source"_a = any_source;
  const auto max_error = "max_error"_a = nb::none();
  const auto rel_error = "rel_error"_a = nb::none();
  const auto level = "level"_a = nb::none();
  const auto timeout = "timeout"_a = nb::none();
  type.def("send", &send, "x"_a.none(), "destination"_a, tag, nb::kw_only(), max_error, rel_error,
           level, timeout,
           "Sends `x`. It may wait for the receive, which needs the same dtype and size.")
      .def("recv", &recv, "out"_a.none(), source, tag, nb::kw_only(), timeout,
           "Fills `out` with a message, by default from any rank, and returns the sender.")
      .def("isend", &isend, "x"_a.none(), "destination"_a, tag, nb::kw_only(), max_error, rel_error,
           level, "Starts `send` in the background.")
      .def("irecv", &irecv, "out"_a.none(), source, tag, "Starts `recv` in the background.");
}

}  // namespace plait::bindings
