#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "codec/backend.hpp"
#include "codec/cpu/elements.hpp"
#include "codec/cpu/prefetch.hpp"
#include "codec/cpu/values.hpp"

namespace plait::codec::cpu {

/// Gives the kernels the rows of one box after another. They lie in the array itself where that is
/// plain and has whole groups, and else in a buffer. `array` holds the elements from `first` on.
class TileBuffer {
 public:
  TileBuffer(const Field& field, const TensorView& array, std::int64_t first)
      : field_(field),
        array_(array),
        first_(first),
        value_bytes_(static_cast<int>(array.type().bytes)) {
    if (array.count() < tile_values) return;
    for (int group = 0; group < tile_groups; ++group) {
      offsets_[group] = field.offset(field.tile.point(group * group_values)) * value_bytes_;
    }
  }

  void select(std::int64_t chunk) {
    box_ = field_.box(chunk);
    in_place_ = fits_in_place(box_);
    rows_ = in_place_ ? rows_in_place(box_)
                      : Rows{buffer_.data(), field_.tile.width(), field_.tile.area()};
  }

  /// Fills the rows from the array, with zeros up to a whole group.
  void load() const {
    if (in_place_) return;
    for_each_row(box_, [&](Point start) {
      elements(array_, element(box_, start), box_.width).read(at(start));
      std::memset(at(start) + bytes(box_.width), 0, bytes(-box_.width & (group_values - 1)));
    });
  }

  /// Copies to the array what it holds of the rows.
  void store() const {
    if (in_place_) return;
    for_each_row(box_, [&](Point start) {
      const std::int64_t row = element(box_, start);
      const std::int64_t from = std::max<std::int64_t>(row, 0);
      const std::int64_t end = std::min(row + box_.width, array_.count());
      if (from < end) elements(array_, from, end - from).write(at(start) + bytes(from - row));
    });
  }

  [[nodiscard]] TilePrefetcher prefetcher(std::int64_t chunk) const {
    const Box box = field_.box(chunk);
    if (!box.whole() || !fits_in_place(box)) return {};
    return {rows_in_place(box).first, offsets_, group_values * value_bytes_};
  }

  [[nodiscard]] const Box& box() const { return box_; }
  [[nodiscard]] const Rows& rows() const { return rows_; }
  [[nodiscard]] int value_bytes() const { return value_bytes_; }
  [[nodiscard]] std::size_t bytes(std::int64_t values) const { return values * value_bytes_; }
  [[nodiscard]] std::byte* at(Point point) const {
    return rows_.first + bytes(point.z * rows_.plane_pitch + point.y * rows_.row_pitch + point.x);
  }

 private:
  [[nodiscard]] std::int64_t element(const Box& box, Point point) const {
    return box.first + field_.offset(point) - first_;
  }
  [[nodiscard]] bool fits_in_place(const Box& box) const {
    return is_plain(array_) && box.width % group_values == 0 && box.first >= first_ &&
           element(box, {box.width, box.height - 1, box.depth - 1}) <= array_.count();
  }
  [[nodiscard]] Rows rows_in_place(const Box& box) const {
    return {address(array_, box.first - first_), field_.width, field_.width * field_.height};
  }

  alignas(64) std::array<std::byte, sizeof(double) * tile_values> buffer_;
  GroupOffsets offsets_;
  const Field& field_;
  const TensorView& array_;
  std::int64_t first_;
  int value_bytes_;
  bool in_place_ = false;
  Box box_{};
  Rows rows_{};
};

}  // namespace plait::codec::cpu
