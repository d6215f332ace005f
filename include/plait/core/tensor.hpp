#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

#include "plait/core/dtype.hpp"

namespace plait {

struct Device {
  enum class Kind : std::uint8_t { cpu, cuda };
  Kind kind = Kind::cpu;
  std::int16_t index = 0;

  bool operator==(const Device&) const = default;
};

struct Axis {
  std::int64_t extent;
  std::int64_t stride;  ///< In bytes; may be zero or negative.

  bool operator==(const Axis&) const = default;
};

/// Someone else's array. Its elements are ordered row by row, whatever their order in memory.
class TensorView {
 public:
  TensorView() = default;

  /// `count` adjacent elements.
  TensorView(const void* data, ElementType type, std::int64_t count, Device device = {})
      : data_(const_cast<void*>(data)), type_(type), device_(device), count_(count) {
    if (count < 0 || count > max_bytes / max_element_bytes || (data == nullptr && count > 0)) {
      check_size();
    }
    near_axes_[0] = {count, type.bytes};
  }

  /// Any shape. No strides means row-major; each stride counts `stride_unit` bytes.
  TensorView(const void* data, ElementType type, std::span<const std::int64_t> shape,
             std::span<const std::int64_t> strides = {}, std::int64_t stride_unit = 1,
             Device device = {});

  template <class T>
    requires(!std::is_void_v<T>)
  TensorView(T* data, std::size_t count)
      : TensorView(data, ElementType::of<T>(), static_cast<std::int64_t>(count)) {
    read_only_ = std::is_const_v<T>;
  }

  /// A vector, array or span.
  template <std::ranges::contiguous_range Range>
    requires std::ranges::borrowed_range<Range> &&
             std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>
  TensorView(Range&& range)  // NOLINT(bugprone-forwarding-reference-overload)
      : TensorView(std::ranges::data(range), std::ranges::size(range)) {}

  [[nodiscard]] void* data() const { return data_; }
  [[nodiscard]] ElementType type() const { return type_; }
  [[nodiscard]] DType dtype() const { return type_.dtype; }
  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(count_) * type_.bytes; }
  [[nodiscard]] bool contiguous() const { return contiguous_; }
  [[nodiscard]] bool read_only() const { return read_only_; }

  [[nodiscard]] std::span<const Axis> axes() const {
    return {rank_ <= near_axes_.size() ? near_axes_.data() : far_axes_.data(), rank_};
  }

  /// Calls then refuse the view as an output.
  void set_read_only(bool read_only) { read_only_ = read_only; }

 private:
  static constexpr std::int64_t max_bytes = std::int64_t{1} << 62;
  static constexpr std::int64_t max_element_bytes = std::int64_t{1} << 32;

  void check_size() const;

  void* data_ = nullptr;
  ElementType type_;
  Device device_;
  bool contiguous_ = true;
  bool read_only_ = false;
  std::uint16_t rank_ = 1;
  std::int64_t count_ = 0;
  // Most views have few axes, and making one must not allocate.
  std::array<Axis, 4> near_axes_{};
  std::vector<Axis> far_axes_;
};

}  // namespace plait
