#pragma once

// Between the array in device memory and the codes in shared memory.

#include <bit>
#include <cmath>
#include <cstdint>

#include "codec/gpu/block.hpp"
#include "codec/grid.hpp"

namespace plait::codec::gpu {

template <class E>
PLAIT_KERNEL_CODE typename E::Real widen(typename E::Bits bits) {
  if constexpr (E::type == DType::float16) {
    return widen_float16(bits);
  } else if constexpr (E::type == DType::bfloat16) {
    return std::bit_cast<float>(Word{bits} << 16);
  } else {
    return std::bit_cast<typename E::Real>(bits);
  }
}

template <class E>
PLAIT_KERNEL_CODE typename E::Bits narrow(typename E::Real value) {
  if constexpr (E::type == DType::float16) {
    return narrow_to_float16(value);
  } else if constexpr (E::type == DType::bfloat16) {
    return std::bit_cast<Word>(value) >> 16;
  } else {
    return std::bit_cast<typename E::Bits>(value);
  }
}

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
  const Field& field;
  Box box;
  Window<Bits> window;

  [[nodiscard]] constexpr std::int64_t element(int position) const {
    return box.first + field.offset(field.tile.point(position));
  }

  /// The element at `place` when the box's values are packed row by row.
  [[nodiscard]] constexpr std::int64_t packed_element(int place) const {
    if (box.whole()) return element(place);
    const int row = place / box.width;
    return box.first + field.offset({place % box.width, row % box.height, row / box.height});
  }

  /// Whether every four values of the tile are there and can move in one access.
  [[nodiscard]] PLAIT_KERNEL_CODE bool moves_in_fours() const {
    return box.whole() && box.first >= window.first && element(tile_values - 1) < window.end &&
           (field.width % 4 == 0 || field.tile.width() == tile_values) &&
           reinterpret_cast<std::uintptr_t>(&window[box.first]) % alignof(Four<Bits>) == 0;
  }

  /// The thread's four values in a pass. The offset has a part for the thread and a part for the
  /// pass, which the whole block computes once.
  [[nodiscard]] PLAIT_KERNEL_CODE Bits* four(int pass) const {
    return &window[element(4 * thread_index())] +
           field.offset(field.tile.point(4 * block_threads * pass));
  }
};

PLAIT_KERNEL_CODE int quad_position(int pass) {
  return 4 * (block_threads * pass + thread_index());
}

template <class E>
struct Quantizer {
  using Real = typename E::Real;
  Real step;
  Real inverse;
  Real limit;
  Real max_code;

  constexpr explicit Quantizer(const Grid& grid)
      : step(grid.step), inverse(grid.inverse), limit(grid.limit), max_code(grid.max_code) {}

  /// Returns whether the value misses.
  PLAIT_KERNEL_CODE bool operator()(typename E::Bits bits, Word& code) const {
    const Real value = widen<E>(bits);
    const Real scaled = value * inverse;
    const std::int32_t nearest = round_to_int(std::abs(scaled) <= max_code ? scaled : 0);
    code = nearest;
    return !(std::abs(value - static_cast<Real>(nearest) * step) <= limit);
  }
};

/// Fills the tile with codes, and with zeros outside the box. Returns the thread's misses: four
/// bits for each pass.
template <class E>
PLAIT_KERNEL_CODE Word quantize_tile(Shared& shared, const TileView<const typename E::Bits>& view,
                                     const Grid& grid) {
  using Bits = typename E::Bits;
  Four<Bits> loaded[quad_passes];
  if (view.moves_in_fours()) {
    PLAIT_UNROLL
    for (int pass = 0; pass < quad_passes; ++pass) {
      loaded[pass] = *reinterpret_cast<const Four<Bits>*>(view.four(pass));
    }
  } else {
    PLAIT_UNROLL
    for (int pass = 0; pass < quad_passes; ++pass) {
      const int room = view.box.room(view.field.tile.point(quad_position(pass)));
      const std::int64_t element = view.element(quad_position(pass));
      PLAIT_UNROLL
      for (int i = 0; i < 4; ++i) loaded[pass].at[i] = i < room ? view.window[element + i] : 0;
    }
  }
  const Quantizer<E> quantize(grid);
  Word misses = 0;
  PLAIT_UNROLL
  for (int pass = 0; pass < quad_passes; ++pass) {
    Quad codes;
    PLAIT_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (quantize(loaded[pass].at[i], codes.at[i])) misses |= Word{1} << (4 * pass + i);
    }
    shared.quad(quad_position(pass)) = codes;
  }
  return misses;
}

/// How many of the thread's misses had a code, and so were only pushed over the bound by rounding.
PLAIT_KERNEL_CODE Word count_near_misses(Shared& shared, Word misses) {
  Word near = 0;
  for (; misses != 0; misses &= misses - 1) {
    const int bit = trailing_zeros(misses);
    near += Word{shared.code(quad_position(bit / 4) + bit % 4) != 0};
  }
  return near;
}

/// Trades the misses of the thread's passes for those of its group. Has a barrier inside.
PLAIT_KERNEL_CODE Word misses_of_group(Shared& shared, Word misses) {
  shared.per_thread[thread_index()] = misses;
  sync_block();
  const int pass = group_position() / (4 * block_threads);
  const int first_thread = group_position() / 4 % block_threads;
  Word of_group = 0;
  for (int i = 0; i < group_values / 4; ++i) {
    of_group |= (shared.per_thread[first_thread + i] >> (4 * pass) & 15) << (4 * i);
  }
  return of_group;
}

/// Writes the values that the tile's codes, each increased by `origin`, stand for.
template <class E>
PLAIT_KERNEL_CODE void restore_tile(Shared& shared, const TileView<typename E::Bits>& view,
                                    Word origin, typename E::Real step) {
  using Bits = typename E::Bits;
  const auto restore = [&](Word code) {
    return narrow<E>(static_cast<typename E::Real>(static_cast<std::int32_t>(code + origin)) *
                     step);
  };
  if (view.moves_in_fours()) {
    PLAIT_UNROLL
    for (int pass = 0; pass < quad_passes; ++pass) {
      const Quad codes = shared.quad(quad_position(pass));
      *reinterpret_cast<Four<Bits>*>(view.four(pass)) = {
          {restore(codes.at[0]), restore(codes.at[1]), restore(codes.at[2]), restore(codes.at[3])}};
    }
    return;
  }
  for (int position = thread_index(); position < tile_values; position += block_threads) {
    const std::int64_t element = view.element(position);
    if (view.box.room(view.field.tile.point(position)) > 0 && view.window.holds(element)) {
      view.window[element] = restore(shared.code(position));
    }
  }
}

}  // namespace plait::codec::gpu
