#include "bindings/core/communicator.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <string>

#include "core/fail.hpp"

namespace plait::bindings {
namespace {

using nb::literals::operator""_a;
using Self = const PythonCommunicator&;

/// torchrun's ranks on several hosts meet through torch's store and cross on a c10d backend.
Communicator connect_through_torch(Timeout timeout) {
  const nb::object seconds = timeout ? nb::object(nb::float_(timeout->count())) : nb::none();
  const nb::object capsule =
      nb::module_::import_("plait.distributed").attr("communicator_from_environment")(seconds);
  const void* group = PyCapsule_GetPointer(capsule.ptr(), "plait.Communicator");
  if (group == nullptr) throw nb::python_error();
  return *static_cast<const Communicator*>(group);
}

Communicator connect_launched(Timeout timeout) {
  const Launch launch = Launch::from_environment();
  if (launch.launcher == "torchrun" && !launch.one_host) return connect_through_torch(timeout);
  return without_gil([&] { return Communicator::from_environment(timeout); });
}

Communicator connect_mpi(nb::handle mpi, Timeout timeout) {
  // Other MPI objects have Fortran handles too, and those would name some other communicator.
  const nb::object mpi4py = nb::module_::import_("sys").attr("modules").attr("get")("mpi4py.MPI");
  if (mpi4py.is_none() || !nb::isinstance(mpi, mpi4py.attr("Comm"))) {
    fail(ErrorCode::invalid_type, "mpi is {}; pass an mpi4py communicator or nothing",
         nb::repr(mpi).c_str());
  }
  const int handle = nb::cast<int>(mpi.attr("py2f")());
  return without_gil([&] { return Communicator::from_mpi_handle(handle, timeout); });
}

std::unique_ptr<PythonCommunicator> split(Self self, std::optional<int> color, int key) {
  auto group = without_gil([&] { return self->split(color.value_or(-1), key); });
  return group ? std::make_unique<PythonCommunicator>(std::move(*group)) : nullptr;
}

void close(Self self) {
  without_gil([&] { self->close(); });
  return_loans();
}

void abort(Self self, const std::string& reason) {
  without_gil([&] { self->abort(reason); });
}

void leave_block(Self self, nb::handle type, nb::handle, nb::handle) {
  // After an error, the calls that `close` would wait for may never be matched.
  if (PyErr_GivenExceptionMatches(type.ptr(), PyExc_Exception) != 0 ||
      PyErr_GivenExceptionMatches(type.ptr(), PyExc_KeyboardInterrupt) != 0) {
    abort(self, fmt::format("{} ended its with block", nb::type_name(type).c_str()));
  }
  close(self);
}

void set_timeout(Self self, nb::handle value) {
  const Timeout timeout = to_timeout(value);
  if (!timeout) fail(ErrorCode::invalid_type, "timeout is None; for no limit, use math.inf");
  self->set_timeout(*timeout);
}

void bind_traffic(nb::module_& module) {
  nb::class_<Traffic>(module, "Traffic", "The payload bytes that a rank's collectives have moved.")
      .def_ro("host_read", &Traffic::host_read, "Read from other ranks of the host.")
      .def_ro("host_written", &Traffic::host_written, "Written for other ranks of the host.")
      .def_ro("engine_sent", &Traffic::engine_sent, "Sent to other hosts.")
      .def_ro("engine_received", &Traffic::engine_received, "Received from other hosts.")
      .def("__repr__", [](const Traffic& self) {
        return fmt::format(
            "Traffic(host_read={}, host_written={}, engine_sent={}, "
            "engine_received={})",
            self.host_read, self.host_written, self.engine_sent, self.engine_received);
      });
}

void bind_properties(nb::class_<PythonCommunicator>& type) {
  type.def_prop_ro("rank", [](Self self) { return self->rank(); })
      .def_prop_ro("size", [](Self self) { return self->size(); })
      .def_prop_ro(
          "hosts", [](Self self) { return self->hosts(); }, "The number of each rank's host.")
      .def_prop_ro(
          "engine", [](Self self) { return self->engine(); },
          "What carries data between hosts; empty on one host.")
      .def_prop_rw(
          "timeout", [](Self self) { return self->timeout().count(); }, &set_timeout,
          nb::for_setter("value"_a.none()),
          "The seconds that a call may wait, unless it is given its own timeout.")
      .def_prop_ro(
          "failure", [](Self self) { return to_python_exception(self->failure()); },
          "Why the group has failed, or None.")
      .def_prop_ro("traffic", [](Self self) { return self->traffic(); })
      .def_prop_ro(
          "staging_bytes", [](Self self) { return self->staging_bytes(); },
          "The size of the buffers that this rank holds for the group.")
      .def("__repr__", [](Self self) {
        return fmt::format("<plait.Communicator, rank {} of {}>", self->rank(), self->size());
      });
}

}  // namespace

void bind_communicator(nb::module_& module) {
  bind_traffic(module);
  nb::class_<PythonCommunicator> type(
      module, "Communicator", nb::is_weak_referenceable(),
      "A fixed group of ranks. Every rank must make the same collectives in the same order.");
  type.def(
          "__init__",
          [](PythonCommunicator* self, nb::handle mpi, nb::handle timeout) {
            const Timeout limit = to_timeout(timeout);
            new (self) PythonCommunicator(mpi.is_none() ? connect_launched(limit)
                                                        : connect_mpi(mpi, limit));
          },
          "mpi"_a = nb::none(), nb::kw_only(), "timeout"_a = nb::none(),
          "Joins the ranks of an mpi4py communicator, or else those of the launcher's job. "
          "`timeout` limits the meeting and becomes the default of each call.")
      .def_static(
          "from_environment",
          [](nb::handle timeout) {
            return std::make_unique<PythonCommunicator>(connect_launched(to_timeout(timeout)));
          },
          "timeout"_a = nb::none(), "The ranks of torchrun, mpirun or srun, or this process alone.")
      .def("split", &split, "color"_a.none(), "key"_a = 0,
           "A collective. Ranks with the same color form a group, ordered by key and then by rank. "
           "A color that is None or negative joins none, and gets None.")
      .def("abort", &abort, "reason"_a = "", "Fails the group on every rank, ending all its calls.")
      .def("close", &close,
           "Finishes this rank's started collectives and sends, cancels its receives, and leaves.")
      .def("__enter__", [](nb::pointer_and_handle<PythonCommunicator> self) { return self.h; })
      .def("__exit__", &leave_block, "kind"_a.none(), "error"_a.none(), "traceback"_a.none());
  bind_properties(type);
  bind_collectives(type);
  bind_messages(type);
}

}  // namespace plait::bindings
