#pragma once

#include <cstddef>

#include "codec/cpu/values.hpp"

namespace plait::codec::cpu {

/// Asks for the memory of a whole tile, a group at a time. Called from the loops that only compute,
/// it lets memory and arithmetic overlap; the hardware could not guess a tile's short rows either.
class TilePrefetcher {
 public:
  TilePrefetcher() = default;
  TilePrefetcher(const Rows& rows, Tile tile, int value_bytes)
      : rows_(rows), tile_(tile), value_bytes_(value_bytes) {}

  [[gnu::always_inline]] void fetch(int group) const {
    const Point point = tile_.point(group * group_values);
    const std::byte* start =
        rows_.first +
        (point.z * rows_.plane_pitch + point.y * rows_.row_pitch + point.x) * value_bytes_;
    for (int line = 0; line < group_values * value_bytes_; line += 64)
      __builtin_prefetch(start + line, 0, 2);
  }

 private:
  Rows rows_{};
  Tile tile_;
  int value_bytes_ = 0;
};

}  // namespace plait::codec::cpu
