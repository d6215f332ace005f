#include "capi/tensor.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"

namespace plait::capi {
namespace {

/// In the order of plait_datatype_t, from -1 down.
constexpr std::array dtypes{
    DType::float32,     DType::float64,         DType::int32,
    DType::int64,       DType::boolean,         DType::int8,
    DType::int16,       DType::uint8,           DType::uint16,
    DType::uint32,      DType::uint64,          DType::float16,
    DType::bfloat16,    DType::complex32,       DType::complex64,
    DType::complex128,  DType::float8_e4m3fn,   DType::float8_e4m3fnuz,
    DType::float8_e5m2, DType::float8_e5m2fnuz, DType::opaque,
};
static_assert(dtypes.size() == dtype_table.size() && dtypes.size() == -PLAIT_OPAQUE);

ElementType element_type(const plait_tensor_t& tensor) {
  const DType dtype = to_dtype(tensor.dtype);
  if (dtype != DType::opaque) return dtype;
  if (tensor.element_bytes == 0) {
    fail(ErrorCode::invalid_argument, "a PLAIT_OPAQUE tensor has no element_bytes; set them");
  }
  return {dtype, tensor.element_bytes};
}

TensorView layout_of(const plait_tensor_t& tensor, ElementType type, Device device) {
  if (tensor.shape != nullptr) {
    return {tensor.data,
            type,
            {tensor.shape, tensor.dim},
            {tensor.strides, tensor.strides == nullptr ? 0 : tensor.dim},
            1,
            device};
  }
  if (tensor.dim != 0 || tensor.strides != nullptr) {
    fail(ErrorCode::invalid_argument, "a tensor has dimensions or strides, but its shape is NULL");
  }
  return {tensor.data, type, tensor.count, device};
}

}  // namespace

DType to_dtype(plait_datatype_t dtype) {
  if (dtype > PLAIT_FLOAT || dtype < PLAIT_OPAQUE) {
    fail(ErrorCode::invalid_argument, "a dtype is {}; pass a plait_datatype_t such as PLAIT_FLOAT",
         static_cast<int>(dtype));
  }
  return dtypes.at(-dtype - 1);
}

plait_datatype_t from_dtype(DType dtype) {
  return static_cast<plait_datatype_t>(dtypes.begin() - std::ranges::find(dtypes, dtype) - 1);
}

TensorView to_view(const plait_tensor_t& tensor, Device device) {
  TensorView view = layout_of(tensor, element_type(tensor), device);
  view.set_read_only(tensor.read_only);
  return view;
}

}  // namespace plait::capi
