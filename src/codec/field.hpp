#pragma once

// An array seen as three axes, of which x is the fastest, and cut into tiles: one for each chunk.

#include <algorithm>
#include <cstdint>
#include <span>

#include "codec/format.hpp"

namespace plait::codec {

struct Point {
  int x;
  int y;
  int z;
};

/// Extents that are powers of two. A position numbers the tile's values row by row.
struct Tile {
  std::uint8_t x_bits = tile_bits;
  std::uint8_t y_bits = 0;

  [[nodiscard]] constexpr int width() const { return 1 << x_bits; }
  [[nodiscard]] constexpr int height() const { return 1 << y_bits; }
  [[nodiscard]] constexpr int area() const { return 1 << (x_bits + y_bits); }
  [[nodiscard]] constexpr int depth() const { return tile_values >> (x_bits + y_bits); }

  [[nodiscard]] constexpr Point point(int position) const {
    return {position & (width() - 1), position >> x_bits & (height() - 1),
            position >> (x_bits + y_bits)};
  }
  [[nodiscard]] constexpr int position(Point point) const {
    return (((point.z << y_bits) + point.y) << x_bits) + point.x;
  }
};

/// The part of a tile that lies inside the array.
struct Box {
  std::int64_t first;  ///< The number of its first element in the array.
  int width;
  int height;
  int depth;

  [[nodiscard]] constexpr int count() const { return width * height * depth; }
  [[nodiscard]] constexpr bool whole() const { return count() == tile_values; }
  [[nodiscard]] constexpr int groups() const { return divide_up(count(), group_values); }

  /// How many values from `point` to the end of its row lie in the box; perhaps less than zero.
  [[nodiscard]] constexpr int room(Point point) const {
    return point.y < height && point.z < depth ? width - point.x : 0;
  }
  /// The place of `point` when the box's values are packed row by row.
  [[nodiscard]] constexpr int place(Point point) const {
    return (point.z * height + point.y) * width + point.x;
  }
};

/// The position of the group that the choice of a predictor takes as its sample number `sample`.
constexpr int sample_position(Tile tile, const Box& box, int sample) {
  const int position = (23 * sample + 5) % tile_groups * group_values;
  if (box.whole()) return position;
  const Point point = tile.point(position);
  const int padded_width = divide_up(box.width, group_values) * group_values;
  return tile.position({point.x % padded_width, point.y % box.height, point.z % box.depth});
}

/// Which axes of a shape make up x and y, and the tile. The remaining axes make up z.
struct Tiling {
  Tile tile;
  std::uint8_t x_axes = 0;
  std::uint8_t y_axes = 0;
};

struct ChunkRange {
  std::int64_t first;
  std::int64_t count;
};

struct Field {
  Tile tile;
  std::int64_t width = 1;
  std::int64_t height = 1;
  std::int64_t depth = 1;

  Field() = default;
  Field(std::span<const std::int64_t> shape, Tiling tiling);

  [[nodiscard]] constexpr std::int64_t tiles_across() const {
    return (width + tile.width() - 1) >> tile.x_bits;
  }
  [[nodiscard]] constexpr std::int64_t tiles_down() const {
    return (height + tile.height() - 1) >> tile.y_bits;
  }
  [[nodiscard]] std::int64_t chunks() const;

  /// The chunks from the first to the last that hold any of `count` elements from `first` on.
  [[nodiscard]] ChunkRange chunks_around(std::int64_t first, std::int64_t count) const;

  /// How many elements `point` lies after the first of its tile.
  [[nodiscard]] constexpr std::int64_t offset(Point point) const {
    return point.z * (height * width) + point.y * width + point.x;
  }

  [[nodiscard]] constexpr Box box(std::int64_t chunk) const {
    // Chunk numbers fit in 31 bits, and a GPU divides 64-bit numbers slowly.
    const auto number = static_cast<Word>(chunk);
    const auto across = static_cast<Word>(tiles_across());
    const auto down = static_cast<Word>(tiles_down());
    const std::int64_t x = std::int64_t{number % across} << tile.x_bits;
    const std::int64_t y = std::int64_t{number / across % down} << tile.y_bits;
    const std::int64_t z = std::int64_t{number / across / down} * tile.depth();
    return {(z * height + y) * width + x,
            static_cast<int>(std::min<std::int64_t>(tile.width(), width - x)),
            static_cast<int>(std::min<std::int64_t>(tile.height(), height - y)),
            static_cast<int>(std::min<std::int64_t>(tile.depth(), depth - z))};
  }
};

/// Never gives more than twice as many chunks as a single axis would.
Tiling choose_tiling(std::span<const std::int64_t> shape);

}  // namespace plait::codec
