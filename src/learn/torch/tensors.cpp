#include "learn/torch/tensors.hpp"

#include <ATen/ops/from_blob.h>

#include <array>
#include <string>
#include <utility>

#include "learn/messages.hpp"

namespace plait::learn {
namespace {

constexpr auto type_pairs = std::to_array<std::pair<DType, at::ScalarType>>({
    {DType::float32, at::kFloat},
    {DType::float64, at::kDouble},
    {DType::int64, at::kLong},
    {DType::int32, at::kInt},
    {DType::boolean, at::kBool},
    {DType::int8, at::kChar},
    {DType::int16, at::kShort},
    {DType::uint8, at::kByte},
    {DType::uint16, at::kUInt16},
    {DType::uint32, at::kUInt32},
    {DType::uint64, at::kUInt64},
    {DType::float16, at::kHalf},
    {DType::bfloat16, at::kBFloat16},
    {DType::complex32, at::kComplexHalf},
    {DType::complex64, at::kComplexFloat},
    {DType::complex128, at::kComplexDouble},
    {DType::float8_e4m3fn, at::kFloat8_e4m3fn},
    {DType::float8_e4m3fnuz, at::kFloat8_e4m3fnuz},
    {DType::float8_e5m2, at::kFloat8_e5m2},
    {DType::float8_e5m2fnuz, at::kFloat8_e5m2fnuz},
});

}  // namespace

at::ScalarType torch_type(DType dtype) {
  for (const auto& [ours, theirs] : type_pairs) {
    if (ours == dtype) return theirs;
  }
  refuse("torch has no type for " + std::string(info(dtype).name) + " elements");
}

DType plait_type(at::ScalarType type) {
  for (const auto& [ours, theirs] : type_pairs) {
    if (theirs == type) return ours;
  }
  return DType::opaque;
}

at::Device torch_device(Device device) {
  if (device.kind == Device::Kind::cpu) return at::kCPU;
  return {at::kCUDA, static_cast<at::DeviceIndex>(device.index)};
}

at::Tensor tensor_of(const Array& array) {
  const at::Device device = torch_device(array.device);
  return at::for_blob(array.data, {array.shape.data(), array.shape.size()})
      .options(at::TensorOptions(device).dtype(torch_type(array.dtype)))
      .target_device(device)
      .make_tensor();
}

Array array_of(const at::Tensor& tensor) {
  const DType dtype = plait_type(tensor.scalar_type());
  if (dtype == DType::opaque) {
    refuse(std::string("Plait cannot hold a tensor of type ") +
           c10::toString(tensor.scalar_type()));
  }
  const Device device =
      tensor.is_cpu() ? Device{} : Device{Device::Kind::cuda, tensor.device().index()};
  const at::IntArrayRef sizes = tensor.sizes();
  return {tensor.data_ptr(), dtype, device, Shape(std::span(sizes.data(), sizes.size()))};
}

at::Tensor packed(const at::Tensor& tensor) {
  if (tensor.layout() != at::kStrided) return tensor.to_dense().contiguous();
  if (tensor.is_conj() || tensor.is_neg() || tensor._is_zerotensor()) {
    return tensor.clone(at::MemoryFormat::Contiguous);
  }
  return tensor.contiguous();
}

Record host_record(const at::Tensor& tensor) {
  const auto owner = std::make_shared<at::Tensor>(packed(tensor.detach().cpu()));
  return {array_of(*owner), owner};
}

}  // namespace plait::learn
