// plait._torch: the c10d layer for Python, on torch's own pybind11.

#include <pybind11/chrono.h>
#include <torch/csrc/utils/pybind.h>

#include <chrono>
#include <memory>
#include <utility>

#include "bindings/signals.hpp"
#include "bindings/torch/lifetime.hpp"
#include "c10d/allocator.hpp"
#include "c10d/backend.hpp"
#include "plait/shm/heap.hpp"

namespace plait::bindings {
namespace {

namespace py = pybind11;
using pytorch::Backend;
using pytorch::StorePtr;
using std::chrono::milliseconds;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

constexpr const char* capsule_name = "plait.Communicator";

/// Runs `action` without the GIL, whether or not this thread has it.
void without_gil(c10::function_ref<void()> action) {
  std::optional<py::gil_scoped_release> release;
  if (Py_IsInitialized() != 0 && PyGILState_Check() != 0) release.emplace();
  action();
}

pytorch::Host python_host(py::function make_engine) {
  // Any thread may drop a backend, and with it this function.
  const std::shared_ptr<py::function> shared(new py::function(std::move(make_engine)),
                                             [](const py::function* function) {
                                               if (Py_IsInitialized() == 0) return;
                                               const GilLock lock;
                                               delete function;
                                             });
  return {
      .make_engine =
          [shared](const StorePtr& store, int rank, int size, milliseconds timeout) {
            const GilLock lock;
            return (*shared)(store, rank, size, timeout).cast<c10::intrusive_ptr<c10d::Backend>>();
          },
      .check_interrupt = &run_signal_handlers,
      .unlocked = &without_gil};
}

c10::intrusive_ptr<Backend> make_backend(const StorePtr& store, int rank, int size,
                                         milliseconds timeout,
                                         std::vector<std::int64_t> global_ranks,
                                         py::function make_engine) {
  pytorch::Host host = python_host(std::move(make_engine));
  const py::gil_scoped_release release;
  return c10::make_intrusive<Backend>(store, rank, size, timeout, std::move(global_ranks),
                                      std::move(host));
}

py::capsule make_communicator(const StorePtr& store, int rank, int size, milliseconds timeout,
                              py::function make_engine) {
  const pytorch::Host host = python_host(std::move(make_engine));
  std::unique_ptr<Communicator> communicator;
  without_gil([&] {
    communicator =
        std::make_unique<Communicator>(pytorch::connect(store, rank, size, timeout, host));
  });
  return {communicator.release(), capsule_name,
          [](void* owned) { without_gil([owned] { delete static_cast<Communicator*>(owned); }); }};
}

/// Torch before 2.14 copies a group's options in Python when it splits the group.
struct CopyableOptions : c10d::Backend::Options {
  explicit CopyableOptions(const Options& options) : Options(options) {}
};

void bind_backend(py::module_& module) {
  const auto copy = [](const c10d::Backend::Options& options) {
    return c10::make_intrusive<CopyableOptions>(options);
  };
  py::class_<CopyableOptions, c10d::Backend::Options, c10::intrusive_ptr<CopyableOptions>>(
      module, "BackendOptions")
      .def("__deepcopy__",
           [copy](const CopyableOptions& self, const py::object& /*memo*/) { return copy(self); });

  py::class_<Backend, c10d::Backend, c10::intrusive_ptr<Backend>>(module, "Backend")
      .def_property_readonly("options",
                             [copy](Backend& self) { return copy(*self.getBackendOptions()); })
      .def_property_readonly(
          "hosts", [](const Backend& self) { return self.group().communicator().hosts(); })
      .def_property_readonly(
          "engine", [](const Backend& self) { return self.group().communicator().engine(); })
      .def(
          "average_compressed",
          [](Backend& self, const at::Tensor& tensor, const at::Tensor& residual, double bound,
             bool is_relative, bool fast) {
            return self.average_compressed(
                tensor, residual, {{bound, is_relative}, fast ? Level::fast : Level::small});
          },
          WithoutGil())
      // Torch calls this on the ranks that stay out of a subgroup. They have nothing to do.
      .def("perform_nocolor_split", [](const Backend&, const py::object& /*device*/) {});
}

}  // namespace

PYBIND11_MODULE(_torch, module) {
  install_interrupt_hook();
  // Not local to this module: torch's own bindings make the calls that Ctrl-C interrupts.
  py::register_exception_translator(
      [](std::exception_ptr thrown) { translate_error(thrown); });  // NOLINT(performance-*)
  Py_AtExit(&leave_all_groups);

  bind_backend(module);
  module.def("make_backend", &make_backend);
  module.def("make_communicator", &make_communicator);
  module.def("empty", &pytorch::empty_shared, WithoutGil());
  module.def("is_shared", [](const at::Tensor& tensor) {
    if (!tensor.is_cpu() || !tensor.has_storage()) return false;
    return is_shared(tensor.storage().data(), tensor.storage().nbytes());
  });
  module.def("relay_interrupts", &relay_interrupts);
  module.def("leave_busy_groups", &leave_busy_groups, WithoutGil());
}

}  // namespace plait::bindings
