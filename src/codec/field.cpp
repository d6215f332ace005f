#include "codec/field.hpp"

#include <array>
#include <functional>
#include <numeric>

namespace plait::codec {
namespace {

// In order of preference. Wide tiles come first in two dimensions because they read longer runs of
// memory; in three, narrow ones leave fewer values on their faces.
constexpr auto solid_tiles = std::to_array<Tile>({{5, 5}, {5, 4}, {5, 3}, {6, 5}, {5, 6}});
constexpr auto flat_tiles = std::to_array<Tile>({{8, 4}, {7, 5}, {6, 6}, {5, 7}, {9, 3}});

// Shorter axes, such as colours or a convolution's taps, join their neighbours.
constexpr std::int64_t least_width = 24;
constexpr std::int64_t least_height = 6;

std::int64_t product(std::span<const std::int64_t> extents) {
  return std::reduce(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies{});
}

std::uint8_t last_axes_reaching(std::span<const std::int64_t> shape, std::int64_t least) {
  std::uint8_t axes = 0;
  while (axes < shape.size() && product(shape.last(axes)) < least) ++axes;
  return axes;
}

}  // namespace

Field::Field(std::span<const std::int64_t> shape, Tiling tiling)
    : tile(tiling.tile),
      width(product(shape.last(tiling.x_axes))),
      height(product(shape.first(shape.size() - tiling.x_axes).last(tiling.y_axes))),
      depth(product(shape.first(shape.size() - tiling.x_axes - tiling.y_axes))) {}

std::int64_t Field::chunks() const {
  return tiles_across() * tiles_down() * divide_up<std::int64_t>(depth, tile.depth());
}

ChunkRange Field::chunks_around(std::int64_t first, std::int64_t count) const {
  const std::int64_t last = first + count - 1;
  const bool one_row = first / width == last / width;
  const bool one_plane = first / width / height == last / width / height;
  const auto chunk_at = [&](std::int64_t element, std::int64_t edge_x, std::int64_t edge_y) {
    const std::int64_t x = one_row ? element % width : edge_x;
    const std::int64_t y = one_plane ? element / width % height : edge_y;
    const std::int64_t z = element / width / height;
    return (z / tile.depth() * tiles_down() + y / tile.height()) * tiles_across() +
           x / tile.width();
  };
  const std::int64_t first_chunk = chunk_at(first, 0, 0);
  return {first_chunk, chunk_at(last, width - 1, height - 1) - first_chunk + 1};
}

Tiling choose_tiling(std::span<const std::int64_t> shape) {
  const Tiling linear{.tile = {}, .x_axes = static_cast<std::uint8_t>(shape.size())};
  const std::int64_t fewest = Field(shape, linear).chunks();
  Tiling tiling;
  tiling.x_axes = last_axes_reaching(shape, least_width);
  tiling.y_axes = last_axes_reaching(shape.first(shape.size() - tiling.x_axes), least_height);
  const Field field(shape, tiling);
  if (fewest == 0 || field.height == 1) return linear;

  const auto find_tile = [&](std::span<const Tile> tiles) {
    for (const std::int64_t most : {fewest + fewest / 3, 2 * fewest}) {
      for (const Tile tile : tiles) {
        tiling.tile = tile;
        if (Field(shape, tiling).chunks() <= most) return true;
      }
    }
    return false;
  };
  if (field.depth > 1 && find_tile(solid_tiles)) return tiling;
  tiling.y_axes = shape.size() - tiling.x_axes;
  return find_tile(flat_tiles) ? tiling : linear;
}

}  // namespace plait::codec
