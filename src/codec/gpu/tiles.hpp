#pragma once

// Where a block's tile lies in the array. What is the same for all blocks, the host works out once.

#include <array>
#include <bit>
#include <cstdint>

#include "codec/gpu/block.hpp"

namespace plait::codec::gpu {

/// Divides numbers below 2^31 with one multiplication.
class Divisor {
 public:
  constexpr explicit Divisor(Word divisor)
      : divisor_(divisor),
        shift_(31 + std::bit_width(divisor - 1)),
        factor_(divide_up<std::uint64_t>(std::uint64_t{1} << shift_, divisor)) {}

  [[nodiscard]] constexpr Word quotient(Word number) const {
    return std::uint64_t{number} * factor_ >> shift_;
  }
  [[nodiscard]] constexpr Word remainder(Word number) const {
    return number - quotient(number) * divisor_;
  }

 private:
  Word divisor_;
  int shift_;
  Word factor_;
};

struct Tiles {
  explicit Tiles(const Field& of)
      : field(of),
        across(field.tiles_across()),
        down(field.tiles_down()),
        last(number_along_axes(field.chunks() - 1)),
        last_box(field.box(field.chunks() - 1)),
        y_stride(field.offset({0, field.tile.height(), 0})),
        z_stride(field.offset({0, 0, field.tile.depth()})),
        reach(field.offset(field.tile.point(tile_values - 1))),
        rows_start_in_fours(field.width % 4 == 0 || field.tile.width() == tile_values) {
    for (int pass = 0; pass < quad_passes; ++pass) {
      pass_offsets[pass] = field.offset(field.tile.point(pass_values * pass));
    }
  }

  [[nodiscard]] constexpr Point number_along_axes(Word chunk) const {
    const Word row = across.quotient(chunk);
    return {static_cast<int>(across.remainder(chunk)), static_cast<int>(down.remainder(row)),
            static_cast<int>(down.quotient(row))};
  }

  /// The same as the field's.
  [[nodiscard]] constexpr Box box(Word chunk) const {
    const Point number = number_along_axes(chunk);
    return {number.z * z_stride + number.y * y_stride + std::int64_t{number.x} * field.tile.width(),
            number.x == last.x ? last_box.width : field.tile.width(),
            number.y == last.y ? last_box.height : field.tile.height(),
            number.z == last.z ? last_box.depth : field.tile.depth()};
  }

  Field field;
  Divisor across;
  Divisor down;
  Point last;
  Box last_box;
  std::int64_t y_stride;
  std::int64_t z_stride;
  std::int64_t reach;  ///< From the first element of a whole tile to its last.
  bool rows_start_in_fours;
  std::array<std::int64_t, quad_passes> pass_offsets{};
};

/// The elements of an array from number `first` to just before `end`.
template <class Bits>
struct Window {
  Bits* data;
  std::int64_t first;
  std::int64_t end;

  [[nodiscard]] constexpr bool holds(std::int64_t element) const {
    return element >= first && element < end;
  }
  constexpr Bits& operator[](std::int64_t element) const { return data[element - first]; }
};

/// The part of a window that one chunk covers.
template <class Bits>
struct TileView {
  const Tiles& tiles;
  Box box;
  Window<Bits> window;

  [[nodiscard]] constexpr Tile tile() const { return tiles.field.tile; }

  [[nodiscard]] constexpr std::int64_t element(int position) const {
    return box.first + tiles.field.offset(tile().point(position));
  }

  /// The element at `place` when the box's values are packed row by row.
  [[nodiscard]] constexpr std::int64_t packed_element(int place) const {
    if (box.whole()) return element(place);
    const int row = place / box.width;
    return box.first + tiles.field.offset({place % box.width, row % box.height, row / box.height});
  }

  /// Whether every four values of the tile are there and can move in one access.
  [[nodiscard]] PLAIT_KERNEL_CODE bool moves_in_fours() const {
    return box.whole() && box.first >= window.first && box.first + tiles.reach < window.end &&
           tiles.rows_start_in_fours &&
           reinterpret_cast<std::uintptr_t>(&window[box.first]) % alignof(Four<Bits>) == 0;
  }

  /// The first of the thread's four values in a pass.
  [[nodiscard]] PLAIT_KERNEL_CODE Bits* four(int pass) const {
    return window.data + (element(quad_position(0)) - window.first) + tiles.pass_offsets[pass];
  }
};

}  // namespace plait::codec::gpu
