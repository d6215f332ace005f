#include "c10d/operands.hpp"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/record_function.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <utility>

namespace plait::pytorch {
namespace {

ElementType element_type(const at::Tensor& tensor) {
  switch (tensor.scalar_type()) {
      // clang-format off
    case at::kBool: return DType::boolean;
    case at::kChar: return DType::int8;
    case at::kShort: return DType::int16;
    case at::kInt: return DType::int32;
    case at::kLong: return DType::int64;
    case at::kByte: return DType::uint8;
    case at::kUInt16: return DType::uint16;
    case at::kUInt32: return DType::uint32;
    case at::kUInt64: return DType::uint64;
    case at::kHalf: return DType::float16;
    case at::kBFloat16: return DType::bfloat16;
    case at::kFloat: return DType::float32;
    case at::kDouble: return DType::float64;
    case at::kComplexHalf: return DType::complex32;
    case at::kComplexFloat: return DType::complex64;
    case at::kComplexDouble: return DType::complex128;
    case at::kFloat8_e4m3fn: return DType::float8_e4m3fn;
    case at::kFloat8_e4m3fnuz: return DType::float8_e4m3fnuz;
    case at::kFloat8_e5m2: return DType::float8_e5m2;
    case at::kFloat8_e5m2fnuz: return DType::float8_e5m2fnuz;
    // clang-format on
    default:
      return {DType::opaque, static_cast<std::uint32_t>(tensor.element_size()),
              static_cast<std::uint16_t>(tensor.scalar_type())};
  }
}

/// Whether the tensor's values are what its host memory holds.
bool is_plain(const at::Tensor& tensor) {
  return tensor.is_cpu() && tensor.layout() == at::kStrided && !tensor.is_conj() &&
         !tensor.is_neg() && !tensor.is_quantized() && !tensor.is_nested() &&
         !tensor._is_zerotensor();
}

void check_dense(const at::Tensor& tensor) {
  TORCH_CHECK_TYPE(!tensor.is_nested(), "Plait: got a nested tensor; pass its values()");
  TORCH_CHECK_TYPE(!tensor.is_quantized(), "Plait: got a quantized tensor, whose scale would not ",
                   "travel with it; pass its int_repr() or dequantize()");
  TORCH_CHECK_TYPE(tensor.layout() == at::kStrided, "Plait: got a tensor of layout ",
                   tensor.layout(), ", but only all_reduce takes sparse (COO) tensors and all ",
                   "else needs strided ones; pass its to_dense()");
}

at::Tensor host_tensor_for(const at::Tensor& tensor, at::IntArrayRef shape) {
  return at::empty(shape,
                   at::dtype(tensor.dtype()).device(at::kCPU).pinned_memory(!tensor.is_cpu()));
}

/// Queues the copy on the caller's stream, if the tensor has streams.
void copy_to_host(const at::Tensor& host, const at::Tensor& tensor) {
  // An asynchronous copy would apply a pending sign on the host before the data has arrived.
  host.copy_(tensor.resolve_conj().resolve_neg(), /*non_blocking=*/true);
}

}  // namespace

TensorView host_view(const at::Tensor& tensor, bool writes) {
  // Asking to write unshares a copy-on-write tensor.
  const void* data = writes ? tensor.mutable_data_ptr() : tensor.const_data_ptr();
  const ElementType type = element_type(tensor);
  if (tensor.is_contiguous()) return {data, type, tensor.numel()};
  return {data, type, tensor.sizes(), tensor.strides(), type.bytes};
}

TensorView Operands::read(const at::Tensor& tensor) {
  add_input(tensor);
  return use(tensor, true, false);
}

TensorView Operands::write(const at::Tensor& tensor) {
  add_result(tensor);
  return use(tensor, false, true);
}

TensorView Operands::update(const at::Tensor& tensor, bool reads, bool writes) {
  add_input(tensor);
  add_result(tensor);
  return use(tensor, reads, writes);
}

Parts Operands::read(const Tensors& tensors) {
  Parts parts;
  parts.list.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) parts.list.push_back(read(tensor));
  return parts;
}

Parts Operands::write(const Tensors& tensors) {
  Parts parts;
  parts.list.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) parts.list.push_back(write(tensor));
  return parts;
}

TensorView Operands::update_packed(const Tensors& tensors) {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  std::int64_t count = 0;
  for (const at::Tensor& tensor : tensors) {
    check_dense(tensor);
    count += tensor.numel();
  }
  const at::Tensor packed = host_tensor_for(tensors.front(), count);
  std::int64_t offset = 0;
  for (const at::Tensor& tensor : tensors) {
    at::Tensor part = packed.narrow(0, offset, tensor.numel()).view(tensor.sizes());
    offset += tensor.numel();
    copy_to_host(part, tensor);
    add_input(tensor);
    add_result(tensor);
    add_delivery(tensor, std::move(part));
  }
  follow_stream(tensors.front().device());
  return host_view(packed);
}

void Operands::add_input(const at::Tensor& tensor) {
  if (keep_ && at::hasCallbacks()) inputs_.push_back(tensor);
}

void Operands::add_result(const at::Tensor& tensor) {
  if (keep_) results_.push_back(tensor);
}

void Operands::add_delivery(at::Tensor tensor, at::Tensor value) {
  deliveries_.push_back({std::move(tensor), std::move(value)});
}

TensorView Operands::use(const at::Tensor& tensor, bool reads, bool writes) {
  // FSDP frees the storage under live tensors.
  TORCH_CHECK_VALUE(tensor.numel() == 0 || !tensor.has_storage() || tensor._is_zerotensor() ||
                        tensor.storage().nbytes() > 0,
                    "Plait: got a tensor of shape ", tensor.sizes(), " whose storage was freed");
  if (!is_plain(tensor)) return stage(tensor, reads, writes);
  if (keep_) storages_.push_back(tensor.storage());
  return host_view(tensor, writes);
}

TensorView Operands::stage(const at::Tensor& tensor, bool reads, bool writes) {
  check_dense(tensor);
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const at::Tensor host = host_tensor_for(tensor, tensor.sizes());
  if (reads) copy_to_host(host, tensor);
  if (writes) add_delivery(tensor, host);
  follow_stream(tensor.device());
  storages_.push_back(host.storage());
  return host_view(host);
}

void Operands::follow_stream(c10::Device device) {
  if (device.is_cpu()) return;
  const c10::Stream stream = c10::impl::VirtualGuardImpl(device.type()).getStream(device);
  auto mark = std::ranges::find(marks_, stream, &Mark::stream);
  if (mark == marks_.end()) mark = marks_.insert(mark, {stream, c10::Event(device.type())});
  mark->event.record(stream);
}

void Operands::await_streams() const {
  for (const Mark& mark : marks_) mark.event.synchronize();
}

void Operands::copy_back() {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const std::vector<Delivery> deliveries = std::exchange(deliveries_, {});
  // Streams of our own: the caller's may be busy with work that was queued after the call.
  std::vector<c10::Stream> streams;
  for (const auto& [stream, event] : marks_) {
    const c10::impl::VirtualGuardImpl runtime(stream.device_type());
    streams.push_back(runtime.getStreamFromGlobalPool(stream.device(), /*isHighPriority=*/true));
    event.block(streams.back());
  }
  const c10::MultiStreamGuard guard(streams);
  for (const auto& [tensor, value] : deliveries) {
    tensor.copy_(value, /*non_blocking=*/true);
    if (!tensor.is_sparse() || marks_.empty()) continue;
    // It got new memory on our stream, which must not be reused while the caller's reads it.
    for (const at::Tensor& part : {tensor._indices(), tensor._values()}) {
      part.record_stream(marks_.front().stream);
    }
  }
  for (const c10::Stream& stream : streams) stream.synchronize();
}

}  // namespace plait::pytorch
