#pragma once

// Between the array in device memory and the codes in shared memory.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "codec/gpu/tiles.hpp"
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

/// A loop that waits for memory takes this many steps at once.
inline constexpr int accesses_in_flight = 8;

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

/// Which of a thread's 32 values miss the grid, and which of those equal the value before them.
struct Misses {
  Word all = 0;
  Word repeats = 0;

  [[nodiscard]] PLAIT_KERNEL_CODE Word run_heads() const { return all & ~repeats; }
};

/// For one whole warp. The first value of a group repeats nothing.
template <class Bits>
PLAIT_KERNEL_CODE Word find_repeats(const Four<Bits> (&values)[quad_passes]) {
  Word repeats = 0;
  PLAIT_UNROLL
  for (int pass = 0; pass < quad_passes; ++pass) {
    auto left = static_cast<Bits>(warp_shift_up(values[pass].at[3], 1));
    PLAIT_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (values[pass].at[i] == left) repeats |= Word{1} << (4 * pass + i);
      left = values[pass].at[i];
    }
  }
  return quad_position(0) % group_values == 0 ? repeats & 0xEEEEEEEE : repeats;
}

/// Fills the tile with codes, and with zeros outside the box. Returns the thread's misses: four
/// bits for each pass.
template <class E>
PLAIT_KERNEL_CODE Misses quantize_tile(Shared& shared, const TileView<const typename E::Bits>& view,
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
      const int room = view.box.room(view.tile().point(quad_position(pass)));
      const Bits* four = view.four(pass);
      PLAIT_UNROLL
      for (int i = 0; i < 4; ++i) loaded[pass].at[i] = i < room ? four[i] : 0;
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
    shared.own_quad(pass) = codes;
  }
  if (warp_ballot(misses != 0) == 0) return {};
  return {misses, misses & find_repeats(loaded)};
}

/// How many of the thread's misses had a code, and so were only pushed over the bound by rounding.
PLAIT_KERNEL_CODE Word count_near_misses(Shared& shared, Word misses) {
  if (misses == 0) return 0;
  Word with_code = 0;
  PLAIT_UNROLL
  for (int pass = 0; pass < quad_passes; ++pass) {
    const Quad codes = shared.own_quad(pass);
    PLAIT_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (codes.at[i] != 0) with_code |= Word{1} << (4 * pass + i);
    }
  }
  return count_ones(misses & with_code);
}

/// Trades the misses of the thread's passes for those of its group. Has a barrier inside.
PLAIT_KERNEL_CODE Misses misses_of_group(Shared& shared, Misses misses) {
  shared.per_thread[0][thread_index()] = misses.all;
  shared.per_thread[1][thread_index()] = misses.repeats;
  sync_block();
  const int pass = group_position() / pass_values;
  const int first_thread = group_position() / 4 % block_threads;
  const auto gather = [&](const Word* of_threads) {
    Word bits = 0;
    PLAIT_UNROLL
    for (int i = 0; i < group_values / 4; ++i) {
      bits = funnel_right(bits, of_threads[first_thread + i] >> (4 * pass), 4);
    }
    return bits;
  };
  return {gather(shared.per_thread[0]), gather(shared.per_thread[1])};
}

/// Where a group's values go.
struct alignas(Quad) Destination {
  std::int64_t offset;  ///< In the window.
  Word lanes;           ///< Those that are wanted.
  int place;            ///< In the box.
};
static_assert(sizeof(Destination) == sizeof(Quad));

/// Writes `value_at(group, place)` for each value that lies in the box and the window, however
/// those are cut. Each thread works out where its group goes, and its warp then writes group after
/// group. Takes the spare words, and has a barrier inside.
template <class Bits, class ValueAt>
PLAIT_KERNEL_CODE void scatter_tile(Shared& shared, const TileView<Bits>& view, ValueAt value_at) {
  const auto lanes_below = [](std::int64_t end) {
    return low_bits(static_cast<int>(std::clamp<std::int64_t>(end, 0, group_values)));
  };
  const Point point = view.tile().point(group_position());
  const std::int64_t element = view.element(group_position());
  const std::int64_t offset = element - view.window.first;
  const Word lanes = lanes_below(view.box.room(point)) & lanes_below(view.window.end - element) &
                     ~lanes_below(-offset);
  const auto destination = [&](int group) -> Destination& {
    return reinterpret_cast<Destination&>(shared.spare(group));
  };
  destination(thread_index()) = {offset, lanes, view.box.place(point)};
  sync_block();
  const Word own_lane = Word{1} << lane_index();
  for (int done = 0; done < warp_lanes; done += accesses_in_flight) {
    const int first = warp_index() * warp_lanes + done;
    Destination to[accesses_in_flight];
    Bits values[accesses_in_flight];
    PLAIT_UNROLL
    for (int i = 0; i < accesses_in_flight; ++i) {
      to[i] = destination(first + i);
      const bool is_inside = (to[i].lanes & own_lane) != 0;
      values[i] = is_inside ? value_at(first + i, to[i].place + lane_index()) : 0;
    }
    PLAIT_UNROLL
    for (int i = 0; i < accesses_in_flight; ++i) {
      if ((to[i].lanes & own_lane) != 0) view.window.data[to[i].offset + lane_index()] = values[i];
    }
  }
}

/// Writes the values that the tile's codes, each increased by `origin`, stand for.
template <class E>
PLAIT_KERNEL_CODE void restore_tile(Shared& shared, const TileView<typename E::Bits>& view,
                                    Word origin, typename E::Real step) {
  const auto restore = [&](Word code) {
    return narrow<E>(static_cast<typename E::Real>(static_cast<std::int32_t>(code + origin)) *
                     step);
  };
  if (view.moves_in_fours()) {
    PLAIT_UNROLL
    for (int pass = 0; pass < quad_passes; ++pass) {
      const Quad codes = shared.own_quad(pass);
      store_four(view.four(pass), restore(codes.at[0]), restore(codes.at[1]), restore(codes.at[2]),
                 restore(codes.at[3]));
    }
    return;
  }
  scatter_tile(shared, view, [&](int group, int) {
    return restore((&shared.code(group << group_bits))[lane_index()]);
  });
}

}  // namespace plait::codec::gpu
