#pragma once

// A block codes one chunk. Its threads move values to and from device memory four at a time, side
// by side, and in between each holds one group in its registers.

#include <array>
#include <cstdint>

#include "codec/field.hpp"
#include "codec/gpu/warp.hpp"

namespace plait::codec::gpu {

inline constexpr int block_threads = tile_groups;
inline constexpr int warp_lanes = 32;
inline constexpr int block_warps = block_threads / warp_lanes;

/// In one pass over a tile, each thread takes four values.
inline constexpr int pass_values = 4 * block_threads;
inline constexpr int quad_passes = tile_values / pass_values;

using Group = std::array<Word, group_values>;

template <class T>
struct alignas(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) Four {
  T at[4];
};
using Quad = Four<Word>;

PLAIT_KERNEL_CODE Quad operator+(Quad a, Quad b) {
  return {{a.at[0] + b.at[0], a.at[1] + b.at[1], a.at[2] + b.at[2], a.at[3] + b.at[3]}};
}

PLAIT_KERNEL_CODE int lane_index() { return thread_index() & (warp_lanes - 1); }
PLAIT_KERNEL_CODE int warp_index() { return thread_index() >> 5; }

/// The position of the thread's own group.
PLAIT_KERNEL_CODE int group_position() { return thread_index() << group_bits; }

/// The position of the thread's four values in a pass.
PLAIT_KERNEL_CODE int quad_position(int pass) { return pass_values * pass + 4 * thread_index(); }

/// A block's shared memory.
struct Shared {
  /// Four spare words after each group keep both kinds of access free of bank conflicts.
  static constexpr int padded(int position) { return position + (position >> group_bits << 2); }
  static constexpr int capacity = tile_groups * (group_values + 4);
  static_assert(capacity >= max_groups_words);

  /// Holds the tile's codes at one time and the coded groups at another.
  alignas(16) Word words[capacity];
  Word per_thread[2][block_threads];
  std::uint64_t per_warp[block_warps];
  Word costs[predictor_count];
  Word mode_limits[block_warps][2];
  std::uint64_t chunk_start;

  PLAIT_KERNEL_CODE Word& code(int position) { return words[padded(position)]; }

  /// The codes from `position` to the end of its group.
  PLAIT_KERNEL_CODE Quad* quads(int position) { return reinterpret_cast<Quad*>(&code(position)); }

  PLAIT_KERNEL_CODE Quad& own_quad(int pass) {
    return quads(quad_position(0))[padded(pass_values * pass) / 4];
  }
  PLAIT_KERNEL_CODE Quad& spare(int group) { return quads(group << group_bits)[group_values / 4]; }
};

struct Scan {
  std::uint64_t before;  ///< The sum over the threads before this one.
  std::uint64_t total;
};

/// Has a barrier inside. Another must pass before `block_scan` or `block_sum` is called again.
PLAIT_KERNEL_CODE Scan block_scan(Shared& shared, std::uint64_t value) {
  std::uint64_t through = value;
  PLAIT_UNROLL
  for (int distance = 1; distance < warp_lanes; distance *= 2) {
    const std::uint64_t below = warp_shift_up(through, distance);
    if (lane_index() >= distance) through += below;
  }
  if (lane_index() == warp_lanes - 1) shared.per_warp[warp_index()] = through;
  sync_block();
  Scan scan{through - value, 0};
  PLAIT_UNROLL
  for (int warp = 0; warp < block_warps; ++warp) {
    if (warp < warp_index()) scan.before += shared.per_warp[warp];
    scan.total += shared.per_warp[warp];
  }
  return scan;
}

/// Has a barrier inside, like `block_scan`.
PLAIT_KERNEL_CODE Word block_sum(Shared& shared, Word value) {
  const Word of_warp = warp_sum(value);
  if (lane_index() == 0) shared.per_warp[warp_index()] = of_warp;
  sync_block();
  Word total = 0;
  PLAIT_UNROLL
  for (const std::uint64_t part : shared.per_warp) total += static_cast<Word>(part);
  return total;
}

/// How much of each part of a chunk some groups take. Packed, one scan adds all five.
struct Sizes {
  int planes = 0;
  int sparse_groups = 0;
  int quads = 0;
  int unary = 0;  ///< Bits when encoding, numbers when decoding.
  int runs = 0;

  [[nodiscard]] constexpr std::uint64_t pack() const {
    const Word low = planes | sparse_groups << 13 | quads << 21;
    return static_cast<std::uint64_t>(unary | runs << 16) << 32 | low;
  }

  static constexpr Sizes unpack(std::uint64_t packed) {
    const auto field = [&](int shift, int bits) {
      return static_cast<int>(packed >> shift & low_bits(bits));
    };
    return {field(0, 13), field(13, 8), field(21, 11), field(32, 16), field(48, 16)};
  }
};

}  // namespace plait::codec::gpu
