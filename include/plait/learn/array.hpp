#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "plait/core/tensor.hpp"

namespace plait::learn {

constexpr bool is_float(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float64 || dtype == DType::float16 ||
         dtype == DType::bfloat16;
}

/// Extents, slowest first. Making one never allocates.
class Shape {
 public:
  static constexpr std::size_t max_rank = 15;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> extents) : Shape(std::span(extents)) {}
  explicit Shape(std::span<const std::int64_t> extents) {
    for (const std::int64_t extent : extents) push_back(extent);
  }

  void push_back(std::int64_t extent) {
    if (rank_ == max_rank) refuse_rank();
    extents_[rank_++] = extent;
  }

  [[nodiscard]] std::size_t size() const { return rank_; }
  [[nodiscard]] bool empty() const { return rank_ == 0; }
  [[nodiscard]] const std::int64_t* data() const { return extents_.data(); }
  [[nodiscard]] const std::int64_t* begin() const { return data(); }
  [[nodiscard]] const std::int64_t* end() const { return data() + rank_; }
  [[nodiscard]] std::int64_t back() const { return extents_[rank_ - 1]; }
  std::int64_t operator[](std::size_t axis) const { return extents_[axis]; }
  std::int64_t& operator[](std::size_t axis) { return extents_[axis]; }

  /// The number of elements that the axes from `first_axis` on span.
  [[nodiscard]] std::int64_t count(std::size_t first_axis = 0) const {
    std::int64_t product = 1;
    for (std::size_t axis = first_axis; axis < rank_; ++axis) product *= extents_[axis];
    return product;
  }

  bool operator==(const Shape& other) const { return std::ranges::equal(*this, other); }

 private:
  [[noreturn]] static void refuse_rank();

  std::size_t rank_ = 0;
  std::array<std::int64_t, max_rank> extents_{};
};

/// Borrowed elements, adjacent and in row-major order.
struct Array {
  void* data = nullptr;
  DType dtype = DType::float32;
  Device device{};
  Shape shape{0};

  [[nodiscard]] std::int64_t count() const { return shape.count(); }
  [[nodiscard]] std::size_t bytes() const { return count() * info(dtype).bytes; }

  template <class T>
  [[nodiscard]] std::span<T> as() const {
    return {static_cast<T*>(data), static_cast<std::size_t>(count())};
  }

  /// `length` elements from `first` on, as a vector.
  [[nodiscard]] Array part(std::int64_t first, std::int64_t length) const {
    return {static_cast<std::byte*>(data) + first * info(dtype).bytes, dtype, device, {length}};
  }

  [[nodiscard]] TensorView view() const { return {data, dtype, shape, {}, 1, device}; }

  /// A vector on the host.
  template <class T>
  static Array of(T* values, std::size_t count) {
    return {const_cast<std::remove_const_t<T>*>(values),
            dtype_of<T>(),
            {},
            {static_cast<std::int64_t>(count)}};
  }
  template <class Range>
  static Array of(Range& values) {
    return of(std::data(values), std::size(values));
  }
};

using Arrays = std::span<const Array>;

}  // namespace plait::learn
