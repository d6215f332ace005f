#pragma once

// Between a tile's codes and the residuals of each thread's group.

#include <bit>
#include <cmath>

#include "codec/gpu/block.hpp"

namespace plait::codec::gpu {

/// A tile's codes, with `origin` standing in for those outside it.
struct Neighbours {
  Shared& shared;
  Tile tile;
  Word origin;

  /// Up to a group's codes from `position` on, less what y and z predict of them.
  template <std::size_t count>
  PLAIT_KERNEL_CODE void across(int position, int predictor, std::array<Word, count>& rest) const {
    const Word* here = &shared.code(position);
    const auto add = [&](const Word* codes, Word sign) {
      PLAIT_UNROLL
      for (std::size_t i = 0; i < count; i += 4) {
        if constexpr (count == 1) {
          rest[0] += sign * *codes;
        } else {
          const Quad quad = reinterpret_cast<const Quad&>(codes[i]);
          PLAIT_UNROLL
          for (int j = 0; j < 4; ++j) rest[i + j] += sign * quad.at[j];
        }
      }
    };
    constexpr Word plus = 1;
    constexpr Word minus = 0 - plus;
    rest = {};
    add(here, plus);
    if (predictor <= along_x) return;
    // Where one neighbour is there, the origins that stand in for the others cancel.
    const Point point = tile.point(position);
    const bool has_y = (predictor & along_y) != 0 && point.y > 0;
    const bool has_z = (predictor & along_z) != 0 && point.z > 0;
    if (has_y) add(here - Shared::padded(tile.width()), minus);
    if (has_z) add(here - Shared::padded(tile.area()), minus);
    if (has_y && has_z) add(here - Shared::padded(tile.width() + tile.area()), plus);
    if (has_y || has_z) return;
    PLAIT_UNROLL
    for (Word& code : rest) code -= origin;
  }

  /// Likewise for the one code to the left of `position`.
  [[nodiscard]] PLAIT_KERNEL_CODE Word left_of(int position, int predictor) const {
    std::array<Word, 1> rest{predictor <= along_x ? origin : 0};
    if (tile.point(position).x > 0) across(position - 1, predictor, rest);
    return rest[0];
  }
};

PLAIT_KERNEL_CODE Word residual_cost(Word residual) {
  const float size = std::abs(static_cast<float>(static_cast<std::int32_t>(residual))) + 1;
  return std::bit_cast<Word>(size) >> cost_shift;
}

/// Each warp weighs two predictors: one without x and one with it. Has a barrier inside.
template <Level level>
PLAIT_KERNEL_CODE int choose_predictor(const Neighbours& codes, const Box& box) {
  static_assert(predictor_count == 2 * block_warps);
  constexpr int lanes_per_sample = group_values / 4;
  const int own = 2 * warp_index();
  Word without_x = 0;
  Word with_x = 0;
  PLAIT_UNROLL
  for (int first = 0; first < sample_count(level); first += warp_lanes / lanes_per_sample) {
    const int position = sample_position(codes.tile, box, first + lane_index() / lanes_per_sample) +
                         4 * (lane_index() % lanes_per_sample);
    std::array<Word, 4> rest;
    codes.across(position, own, rest);
    Word left = codes.left_of(position, own);
    PLAIT_UNROLL
    for (const Word here : rest) {
      without_x += residual_cost(here);
      with_x += residual_cost(here - left);
      left = here;
    }
  }
  without_x = warp_sum(without_x);
  with_x = warp_sum(with_x);
  if (lane_index() == 0) {
    codes.shared.costs[own] = without_x;
    codes.shared.costs[own + along_x] = with_x;
  }
  sync_block();
  const int predictor = lane_index() % predictor_count;
  return static_cast<int>(warp_min(predictor_key(codes.shared.costs[predictor], predictor)) %
                          predictor_count);
}

PLAIT_KERNEL_CODE void load_residuals(const Neighbours& codes, int predictor, Group& group) {
  codes.across(group_position(), predictor, group);
  if ((predictor & along_x) == 0) return;
  PLAIT_UNROLL
  for (int i = group_values - 1; i > 0; --i) group[i] -= group[i - 1];
  group[0] -= codes.left_of(group_position(), predictor);
}

/// Closes the gaps that a box leaves in its tile, and pads the end with zeros. Has barriers inside.
PLAIT_KERNEL_CODE void pack_box(Shared& shared, Tile tile, const Box& box, Group& group) {
  const Point point = tile.point(group_position());
  const int room = box.room(point);
  sync_block();
  PLAIT_UNROLL
  for (int i = 0; i < group_values; ++i) {
    if (i < room) shared.code(box.place(point) + i) = group[i];
  }
  sync_block();
  PLAIT_UNROLL
  for (int i = 0; i < group_values; ++i) {
    group[i] =
        i < box.count() - group_position() ? shared.quads(group_position())[i / 4].at[i % 4] : 0;
  }
}

PLAIT_KERNEL_CODE void store_group(Shared& shared, const Group& group) {
  PLAIT_UNROLL
  for (int i = 0; i < group_values; i += 4) {
    shared.quads(group_position())[i / 4] = {{group[i], group[i + 1], group[i + 2], group[i + 3]}};
  }
}

/// The reverse of `pack_box`. The shared words must be free, and are so again afterwards.
PLAIT_KERNEL_CODE void unpack_box(Shared& shared, Tile tile, const Box& box, Group& group) {
  const Point point = tile.point(group_position());
  const int room = box.room(point);
  store_group(shared, group);
  sync_block();
  PLAIT_UNROLL
  for (int i = 0; i < group_values; ++i)
    group[i] = i < room ? shared.code(box.place(point) + i) : 0;
  sync_block();
}

/// Running sums along x. Has barriers inside.
PLAIT_KERNEL_CODE void sum_rows(Shared& shared, Tile tile, Group& group) {
  PLAIT_UNROLL
  for (int i = 1; i < group_values; ++i) group[i] += group[i - 1];
  if (tile.width() == group_values) return;
  const auto before = static_cast<Word>(block_scan(shared, group[group_values - 1]).before);
  shared.per_thread[0][thread_index()] = before;
  sync_block();
  const Word carry = before - shared.per_thread[0][thread_index() & -(tile.width() / group_values)];
  PLAIT_UNROLL
  for (Word& code : group) code += carry;
}

/// Running sums along an axis with `1 << extent_bits` values that lie `1 << stride_bits` apart.
/// Ends with a barrier.
PLAIT_KERNEL_CODE void sum_columns(Shared& shared, int stride_bits, int extent_bits) {
  const int stride = 1 << stride_bits;
  for (int column = 4 * thread_index(); column < tile_values >> extent_bits;
       column += 4 * block_threads) {
    Quad* quad = shared.quads((column >> stride_bits << (stride_bits + extent_bits)) +
                              (column & (stride - 1)));
    Quad sum = *quad;
    for (int step = 1; step < 1 << extent_bits; ++step) {
      quad += Shared::padded(stride) / 4;
      sum = sum + *quad;
      *quad = sum;
    }
  }
  sync_block();
}

/// Leaves the codes, less the origin, in the tile. The shared words must be free.
PLAIT_KERNEL_CODE void undo_prediction(Shared& shared, Tile tile, int predictor, Group& group) {
  if ((predictor & along_x) != 0) sum_rows(shared, tile, group);
  store_group(shared, group);
  sync_block();
  const int area_bits = tile.x_bits + tile.y_bits;
  if ((predictor & along_y) != 0) sum_columns(shared, tile.x_bits, tile.y_bits);
  if ((predictor & along_z) != 0) sum_columns(shared, area_bits, tile_bits - area_bits);
}

}  // namespace plait::codec::gpu
