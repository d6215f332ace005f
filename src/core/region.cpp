#include "core/region.hpp"

#include <array>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <type_traits>
#include <vector>

namespace plait {
namespace {

/// A tensor as equal runs of adjacent bytes, along as few axes as possible, innermost first.
struct Runs {
  std::size_t bytes;
  std::size_t rank = 0;
  std::array<Axis, 64> axes;

  explicit Runs(const TensorView& tensor) : bytes(tensor.type().bytes) {
    const auto all = tensor.axes();
    for (std::size_t i = all.size(); i-- > 0;) {
      const Axis axis = all[i];
      if (axis.extent == 1) continue;
      if (rank == 0 && axis.stride == static_cast<std::int64_t>(bytes)) {
        bytes *= static_cast<std::size_t>(axis.extent);
      } else if (rank > 0 && axis.stride == axes[rank - 1].stride * axes[rank - 1].extent) {
        axes[rank - 1].extent *= axis.extent;
      } else {
        axes[rank++] = axis;
      }
    }
  }

  [[nodiscard]] std::int64_t offset_of(std::int64_t run) const {
    std::int64_t offset = 0;
    for (std::size_t i = 0; i < rank; ++i) {
      offset += run % axes[i].extent * axes[i].stride;
      run /= axes[i].extent;
    }
    return offset;
  }
};

template <class Size>
void copy_row(std::byte* to, std::int64_t to_stride, const std::byte* from,
              std::int64_t from_stride, std::int64_t runs, Size bytes) {
  for (std::int64_t i = 0; i < runs; ++i) {
    std::memcpy(to + i * to_stride, from + i * from_stride, bytes);
  }
}

void copy_runs(std::byte* to, std::int64_t to_stride, const std::byte* from,
               std::int64_t from_stride, std::int64_t runs, std::size_t bytes) {
  // A size that the compiler knows turns each memcpy into one move.
  const auto copy = [&](auto size) { copy_row(to, to_stride, from, from_stride, runs, size); };
  switch (bytes) {
    case 1:
      return copy(std::integral_constant<std::size_t, 1>());
    case 2:
      return copy(std::integral_constant<std::size_t, 2>());
    case 4:
      return copy(std::integral_constant<std::size_t, 4>());
    case 8:
      return copy(std::integral_constant<std::size_t, 8>());
    default:
      return copy(bytes);
  }
}

/// Calls `row(address, stride, packed offset, runs, bytes of each)` until the range is covered.
template <class Row>
void for_each_row(const TensorView& tensor, std::size_t offset, std::size_t bytes, Row row) {
  const Runs runs(tensor);
  const Axis inner = runs.axes[0];
  for (std::size_t done = 0; done < bytes;) {
    const auto run = static_cast<std::int64_t>((offset + done) / runs.bytes);
    const std::size_t within = (offset + done) % runs.bytes;
    std::byte* address = static_cast<std::byte*>(tensor.data()) + runs.offset_of(run) + within;
    const std::size_t width = std::min(runs.bytes - within, bytes - done);
    const std::int64_t count = width < runs.bytes
                                   ? 1
                                   : std::min(inner.extent - run % inner.extent,
                                              static_cast<std::int64_t>((bytes - done) / width));
    row(address, inner.stride, done, count, width);
    done += static_cast<std::size_t>(count) * width;
  }
}

}  // namespace

void Region::pack(std::byte* destination) const {
  for_each_row(*strided_, offset_, bytes_,
               [&](const std::byte* address, auto stride, auto at, auto runs, auto width) {
                 copy_runs(destination + at, static_cast<std::int64_t>(width), address, stride,
                           runs, width);
               });
}

void Region::unpack(const std::byte* source) const {
  for_each_row(*strided_, offset_, bytes_,
               [&](std::byte* address, auto stride, auto at, auto runs, auto width) {
                 copy_runs(address, stride, source + at, static_cast<std::int64_t>(width), runs,
                           width);
               });
}

void Region::copy_to(const Region& destination, bool bypass_cache) const {
  if (starts_like(destination)) return;
  if (contiguous()) return destination.write(data(), {.bypass_cache = bypass_cache});
  if (destination.contiguous()) return read(destination.data());
  std::array<std::byte, 16 * kib> buffer;
  for (std::size_t i = 0; i * buffer.size() < bytes_; ++i) {
    chunk(i, buffer.size()).read(buffer.data());
    destination.chunk(i, buffer.size()).write(buffer.data());
  }
}

Region::Bounds Region::strided_bounds() const {
  Bounds bounds{data_, data_ + strided_->type().bytes};
  for (const Axis& axis : strided_->axes()) {
    (axis.stride < 0 ? bounds.first : bounds.last) += (axis.extent - 1) * axis.stride;
  }
  return bounds;
}

bool Region::strides_meet(const Region& other) const {
  if (data_ == other.data_ && std::ranges::equal(strided_->axes(), other.strided_->axes()) &&
      strided_->type().bytes == other.strided_->type().bytes && !strides_may_repeat()) {
    return std::max(offset_, other.offset_) <
           std::min(offset_ + bytes_, other.offset_ + other.bytes_);
  }
  // Every element of either starts a whole number of periods from its first.
  std::int64_t period = 0;
  for (const TensorView* tensor : {strided_, other.strided_}) {
    for (const Axis& axis : tensor->axes()) {
      if (axis.extent > 1) period = std::gcd(period, axis.stride);
    }
  }
  if (period == 0) return true;
  const std::int64_t shift = ((other.data_ - data_) % period + period) % period;
  return shift < strided_->type().bytes || period - shift < other.strided_->type().bytes;
}

bool Region::strides_may_repeat() const {
  std::vector<Axis> axes(strided_->axes().begin(), strided_->axes().end());
  std::ranges::sort(axes, {}, [](const Axis& axis) { return std::abs(axis.stride); });
  std::int64_t reach = strided_->type().bytes;
  for (const Axis& axis : axes) {
    if (axis.extent > 1 && std::abs(axis.stride) < reach) return true;
    reach += (axis.extent - 1) * std::abs(axis.stride);
  }
  return false;
}

}  // namespace plait
