#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "core/copy.hpp"
#include "plait/core/tensor.hpp"

namespace plait {

/// A run of bytes: plain memory, or part of a strided tensor in row-major order. Algorithms move
/// regions a chunk at a time, so no strides ever need a full copy. The view must outlive it.
class Region {
 public:
  Region() = default;
  Region(const void* data, std::size_t bytes)
      : data_(static_cast<std::byte*>(const_cast<void*>(data))), bytes_(bytes) {}
  explicit Region(const TensorView& tensor)
      : data_(static_cast<std::byte*>(tensor.data())),
        strided_(tensor.contiguous() ? nullptr : &tensor),
        bytes_(tensor.bytes()) {}

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] bool empty() const { return bytes_ == 0; }
  [[nodiscard]] bool contiguous() const { return strided_ == nullptr; }

  /// Only for a contiguous region.
  [[nodiscard]] std::byte* data() const { return data_ + offset_; }

  /// At most `bytes` from `offset` on; empty past the end.
  [[nodiscard]] Region slice(std::size_t offset, std::size_t bytes) const {
    Region part = *this;
    offset = std::min(offset, bytes_);
    part.offset_ += offset;
    part.bytes_ = std::min(bytes, bytes_ - offset);
    return part;
  }

  [[nodiscard]] Region chunk(std::size_t index, std::size_t bytes) const {
    return slice(index * bytes, bytes);
  }

  void read(void* destination) const {
    if (empty()) return;
    if (contiguous()) {
      std::memcpy(destination, data(), bytes_);
    } else {
      pack(static_cast<std::byte*>(destination));
    }
  }

  /// Past the caches, if `bypass_cache` is set and the region is contiguous.
  void read(std::byte* destination, bool bypass_cache) const {
    if (!bypass_cache || !contiguous() || empty()) return read(destination);
    copy_bytes(destination, data(), bytes_, {.bypass_cache = true});
  }

  void write(const void* source) const {
    if (empty()) return;
    if (contiguous()) {
      std::memcpy(data(), source, bytes_);
    } else {
      unpack(static_cast<const std::byte*>(source));
    }
  }

  void write(std::byte* source, CopyHints hints) const {
    if (empty()) return;
    if (contiguous()) return copy_bytes(data(), source, bytes_, hints);
    unpack(source);
    if (hints.claim_source) claim(source, bytes_);
  }

  /// Does nothing when both are the same elements.
  void copy_to(const Region& destination, bool bypass_cache = false) const;

  /// Whether both begin at the same element and go on alike.
  [[nodiscard]] bool starts_like(const Region& other) const {
    if (contiguous() || other.contiguous()) {
      return contiguous() && other.contiguous() && data() == other.data();
    }
    return data_ == other.data_ && offset_ == other.offset_ &&
           std::ranges::equal(strided_->axes(), other.strided_->axes());
  }

  /// The addresses that the region may touch.
  struct Bounds {
    const std::byte* first;
    const std::byte* last;  ///< One past the end.

    [[nodiscard]] bool meets(const Bounds& other) const {
      return std::max(first, other.first) < std::min(last, other.last);
    }
  };
  [[nodiscard]] Bounds bounds() const {
    return contiguous() || empty() ? Bounds{data(), data() + bytes_} : strided_bounds();
  }

  /// Whether the two may share memory. Parts of one tensor and interleaved columns do not.
  [[nodiscard]] bool meets(const Region& other) const {
    return bounds().meets(other.bounds()) &&
           (contiguous() || other.contiguous() || strides_meet(other));
  }

  /// Whether several of its elements may be the same memory, as in an expanded tensor.
  [[nodiscard]] bool may_repeat() const { return !contiguous() && strides_may_repeat(); }

 private:
  void pack(std::byte* destination) const;
  void unpack(const std::byte* source) const;
  [[nodiscard]] Bounds strided_bounds() const;
  [[nodiscard]] bool strides_may_repeat() const;
  [[nodiscard]] bool strides_meet(const Region& other) const;

  std::byte* data_ = nullptr;
  const TensorView* strided_ = nullptr;
  std::size_t offset_ = 0;
  std::size_t bytes_ = 0;
};

constexpr std::size_t divide_up(std::size_t value, std::size_t unit) {
  return (value + unit - 1) / unit;
}
constexpr std::size_t round_up(std::size_t value, std::size_t unit) {
  return divide_up(value, unit) * unit;
}
constexpr std::size_t round_down(std::size_t value, std::size_t unit) {
  return value / unit * unit;
}

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = kib * kib;

}  // namespace plait
