#include "bindings/core/array.hpp"

#include <functional>

#include "bindings/core/dlpack.hpp"
#include "bindings/core/numpy.hpp"
#include "core/fail.hpp"

namespace plait::bindings {
namespace {

Array borrow_any(nb::handle value, Access access, const char* name) {
  if (is_numpy(value)) return borrow_numpy(value, access, name);
  if (nb::hasattr(value, "__dlpack__")) return borrow_dlpack(value, name);
  if (PyObject_CheckBuffer(value.ptr()) != 0) return borrow_buffer(value, access, name);
  fail(ErrorCode::invalid_type,
       "{} has the type {}; pass a NumPy array, a DLPack array or an object with a buffer", name,
       Py_TYPE(value.ptr())->tp_name);
}

}  // namespace

std::vector<std::int64_t> Array::shape() const {
  std::vector<std::int64_t> extents;
  extents.reserve(view.axes().size());
  for (const Axis& axis : view.axes()) extents.push_back(axis.extent);
  return extents;
}

Array borrow_array(nb::handle value, Access access, const char* name) {
  Array array = borrow_any(value, access, name);
  if (access == Access::write && array.view.read_only()) {
    fail(ErrorCode::invalid_argument,
         "{} is read-only, and the call would write its result there; pass a writable array", name);
  }
  return array;
}

nb::object new_array_like(const Array& like, std::span<const std::int64_t> shape) {
  if (is_numpy(like.owner)) return new_numpy_array(like.owner, shape);
  if (!nb::hasattr(like.source, "new_empty")) return new_numpy_array(like.view.dtype(), shape);
  nb::list extents;
  for (const std::int64_t extent : shape) extents.append(extent);
  return like.source.attr("new_empty")(extents);
}

ElementType opaque_type(std::size_t bytes, std::string_view spelling) {
  const auto tag = static_cast<std::uint16_t>(std::hash<std::string_view>()(spelling));
  return {DType::opaque, static_cast<std::uint32_t>(bytes), tag};
}

}  // namespace plait::bindings
