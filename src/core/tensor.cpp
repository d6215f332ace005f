#include "plait/core/tensor.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace plait {
namespace {

constexpr std::size_t max_rank = 64;

std::int64_t checked_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail(ErrorCode::invalid_argument, "a tensor's size or stride does not fit in 64 bits");
  }
  return product;
}

}  // namespace

TensorView::TensorView(const void* data, ElementType type, std::span<const std::int64_t> shape,
                       std::span<const std::int64_t> strides, std::int64_t stride_unit,
                       Device device)
    : data_(const_cast<void*>(data)),
      type_(type),
      device_(device),
      rank_(static_cast<std::uint16_t>(shape.size())),
      count_(1) {
  if (shape.size() > max_rank) {
    fail(ErrorCode::invalid_argument, "a tensor has {} dimensions; the limit is {}", shape.size(),
         max_rank);
  }
  if (!strides.empty() && strides.size() != shape.size()) {
    fail(ErrorCode::invalid_argument, "a tensor has {} dimensions but {} strides", shape.size(),
         strides.size());
  }
  if (rank_ > near_axes_.size()) far_axes_.resize(rank_);
  Axis* axes = far_axes_.empty() ? near_axes_.data() : far_axes_.data();
  for (std::size_t i = rank_; i-- > 0;) {
    if (shape[i] < 0) fail(ErrorCode::invalid_argument, "a tensor has the extent {}", shape[i]);
    const std::int64_t dense = checked_product(count_, type.bytes);
    axes[i] = {shape[i], strides.empty() ? dense : checked_product(strides[i], stride_unit)};
    contiguous_ = contiguous_ && (shape[i] == 1 || axes[i].stride == dense);
    count_ = checked_product(count_, shape[i]);
  }
  contiguous_ = contiguous_ || count_ == 0;
  check_size();
}

void TensorView::check_size() const {
  if (count_ < 0 || checked_product(count_, type_.bytes) > max_bytes) {
    fail(ErrorCode::invalid_argument, "a tensor cannot have {} elements", count_);
  }
  if (data_ == nullptr && count_ > 0) {
    fail(ErrorCode::invalid_argument, "a tensor of {} elements has a null pointer", count_);
  }
}

}  // namespace plait
