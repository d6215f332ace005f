#include "bindings/core/learn/arguments.hpp"

#include <cstring>
#include <utility>

#include "bindings/core/communicator.hpp"
#include "bindings/core/numpy.hpp"
#include "bindings/signals.hpp"
#include "core/fail.hpp"

namespace plait::bindings {
namespace {

/// The module that knows the array libraries other than NumPy. It lives as long as the process.
nb::handle glue() {
  static nb::handle module;
  if (!module) module = nb::module_::import_("plait.learn._glue").release();
  return module;
}

/// Other ranks may be told of a failure, and should get its message rather than a traceback.
template <class... Values>
nb::object call_plainly(nb::handle function, const Values&... values) {
  try {
    return function(values...);
  } catch (const nb::python_error& error) {
    const nb::object unavailable = nb::module_::import_("plait._errors").attr("Error");
    for (const auto& [type, code] : {std::pair(PyExc_ValueError, ErrorCode::invalid_argument),
                                     {PyExc_TypeError, ErrorCode::invalid_type},
                                     {unavailable.ptr(), ErrorCode::unavailable}}) {
      if (error.matches(type)) throw Error(code, nb::str(error.value()).c_str());
    }
    throw;
  }
}

}  // namespace

learn::Runtime& learn_runtime() {
  return *reinterpret_cast<learn::Runtime*>(nb::cast<std::uintptr_t>(glue().attr("runtime")()));
}

learn::ReadSource source_from(nb::handle config) {
  return [config] {
    const GilLock lock;
    const nb::object given = call_plainly(config);
    if (nb::isinstance<nb::bytes>(given)) {
      const auto text = nb::borrow<nb::bytes>(given);
      return learn::Source{{text.c_str(), text.size()}};
    }
    const auto path = nb::steal<nb::bytes>(PyUnicode_EncodeFSDefault(given.ptr()));
    if (!path.is_valid()) throw nb::python_error();
    return learn::Source::file(std::string(path.c_str(), path.size()));
  };
}

learn::Placement placement_of(std::string name, nb::handle comm, int cuda_index) {
  learn::Placement placement{std::move(name)};
  if (cuda_index >= 0)
    placement.device = {Device::Kind::cuda, static_cast<std::int16_t>(cuda_index)};
  if (comm.is_none()) return placement;
  if (!nb::isinstance<PythonCommunicator>(comm)) {
    fail(ErrorCode::invalid_type, "comm has the type {}; pass a plait.Communicator or None",
         Py_TYPE(comm.ptr())->tp_name);
  }
  placement.group = *nb::cast<const PythonCommunicator&>(comm);
  return placement;
}

void Turns::lock() {
  if (!mutex_.try_lock()) without_gil([&] { mutex_.lock(); });
  if (!std::exchange(taken_, true)) return;
  mutex_.unlock();
  fail(
      ErrorCode::invalid_argument,
      "this thread is already inside a call of this object, as when a signal handler runs; let the "
      "handler set a flag, and act on it after the call");
}

void Turns::unlock() {
  taken_ = false;
  mutex_.unlock();
}

TensorView Arguments::borrow(nb::handle value, const char* name, Access access) {
  if (!first_) first_ = nb::borrow(value);
  if (is_numpy(value)) return arrays_.emplace_back(borrow_numpy(value, access, name)).view;
  const nb::object plain =
      call_plainly(glue().attr(access == Access::read ? "source" : "target"), value, name);
  const TensorView& view = arrays_.emplace_back(borrow_array(plain, access, name)).view;
  if (view.device() != Device{}) {
    call_.cuda_stream =
        reinterpret_cast<void*>(nb::cast<std::uintptr_t>(glue().attr("stream")(value)));
  }
  return view;
}

learn::Tensors Arguments::list(nb::handle value, const char* name, Access access) {
  std::vector<TensorView>& views = lists_.at(used_++);
  views.clear();
  if (PyList_Check(value.ptr()) || PyTuple_Check(value.ptr())) {
    for (const nb::handle item : value) views.push_back(borrow(item, name, access));
  } else if (!value.is_none()) {
    views.push_back(borrow(value, name, access));
  }
  return views;
}

TensorView Arguments::numbers(nb::handle value, const char* name) {
  if (PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr())) {
    double& scalar = scalars_.at(used_++);
    scalar = nb::cast<double>(value);
    return {&scalar, DType::float64, std::span<const std::int64_t>()};
  }
  const bool is_list = PyList_Check(value.ptr()) || PyTuple_Check(value.ptr());
  return borrow(is_list ? nb::module_::import_("numpy").attr("asarray")(value) : nb::borrow(value),
                name, Access::read);
}

nb::object Arguments::empty(DType dtype, const learn::Shape& shape, TensorView& view) {
  nb::object array;
  if (arrays_.empty() || arrays_[0].view.device() == Device{}) {
    array = new_numpy_array(dtype, shape);
    view = borrow_numpy(array, Access::write, "the result").view;
    return !first_ || is_numpy(first_) ? array : glue().attr("like")(first_, array);
  }
  nb::list extents;
  for (const std::int64_t extent : shape) extents.append(extent);
  array = glue().attr("empty")(first_, extents, info(dtype).name.data(), info(dtype).bytes);
  view = borrow(array, "the result", Access::write);
  return array;
}

nb::object Arguments::copy(const learn::Array& result) {
  TensorView view;
  nb::object array = empty(result.dtype, result.shape, view);
  if (result.device != Device{} || view.device() != Device{}) {
    learn::Runtime& runtime = learn_runtime();
    without_gil([&] { learn::copy_result(result, view, call_, runtime); });
  } else if (view.count() > 0) {
    std::memcpy(view.data(), result.data, view.bytes());
  }
  return array;
}

void Arguments::clear() {
  arrays_.clear();
  used_ = 0;
  first_.reset();
  call_ = {};
}

}  // namespace plait::bindings
