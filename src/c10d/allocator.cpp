#include "c10d/allocator.hpp"

#include <ATen/EmptyTensor.h>

#include <cstddef>
#include <optional>

#include "plait/core/error.hpp"
#include "plait/shm/heap.hpp"

namespace plait::pytorch {
namespace {

class SharedAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    using Block = std::shared_ptr<void>;
    if (bytes == 0) return {nullptr, at::kCPU};
    try {
      auto* const block = new Block(allocate_shared(bytes));
      return {block->get(), block, [](void* owner) { delete static_cast<Block*>(owner); },
              at::kCPU};
    } catch (const Error& error) {
      C10_THROW_ERROR(OutOfMemoryError, c10::str("Plait: ", error.what()));
    }
  }

  void copy_data(void* destination, const void* source, std::size_t bytes) const override {
    default_copy_data(destination, source, bytes);
  }
};

}  // namespace

std::shared_ptr<c10::Allocator> shared_allocator() {
  // Never destroyed: storages point to it, and may outlive static objects.
  static const auto* const allocator =
      new std::shared_ptr<c10::Allocator>(std::make_shared<SharedAllocator>());
  return *allocator;
}

at::Tensor empty_shared(at::IntArrayRef shape, at::ScalarType dtype) {
  TORCH_CHECK_TYPE(!c10::isQIntType(dtype), "Plait: got the quantized dtype ", dtype,
                   "; use an integer dtype");
  return at::detail::empty_generic(shape, shared_allocator().get(),
                                   c10::DispatchKeySet(c10::DispatchKey::CPU), dtype, std::nullopt);
}

}  // namespace plait::pytorch
