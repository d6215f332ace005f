#pragma once

// Between values and codes, with the widest vectors that the CPU has.

#include <cstddef>
#include <cstdint>

#include "codec/field.hpp"
#include "codec/grid.hpp"

namespace plait::codec::cpu {

/// Where the values of a box lie. Each row has room for a whole number of groups.
struct Rows {
  std::byte* first;
  std::int64_t row_pitch;  ///< In elements.
  std::int64_t plane_pitch;
};

/// Calls `visit(point)` with the start of each row of a box.
template <class Visit>
void for_each_row(const Box& box, Visit visit) {
  for (int z = 0; z < box.depth; ++z) {
    for (int y = 0; y < box.height; ++y) visit(Point{0, y, z});
  }
}

/// Sets the codes of the box's rows at their positions in the tile, and a mask of misses for each
/// of their groups. Returns whether there is a miss.
bool quantize(DType dtype, const Rows& rows, Tile tile, const Box& box, const Grid& grid,
              Word* codes, Word* misses);

/// Writes the values that the codes, each increased by `origin`, stand for.
void restore(DType dtype, const Word* codes, Word origin, double step, Tile tile, const Box& box,
             const Rows& rows);

ValueRange finite_range(DType dtype, const std::byte* values, std::int64_t count);

}  // namespace plait::codec::cpu
