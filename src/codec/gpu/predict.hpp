#pragma once

// Between a tile's codes and the residuals of each thread's group.

#include <bit>
#include <cmath>

#include "codec/gpu/block.hpp"

namespace plait::codec::gpu {

/// Reads codes around a position, with `origin` standing in for those outside the tile.
struct Neighbours {
  Shared& shared;
  Tile tile;
  Word origin;

  [[nodiscard]] PLAIT_KERNEL_CODE Quad at(int position, bool inside) const {
    return inside ? shared.quad(position) : Quad{{origin, origin, origin, origin}};
  }

  /// The four codes at `position` of the row at `row`, less what y and z predict of them.
  [[nodiscard]] PLAIT_KERNEL_CODE Quad across(int position, Point row, bool inside,
                                              int predictor) const {
    Quad rest = at(position, inside);
    if ((predictor & along_y) != 0) rest = rest - at(position - tile.width(), inside && row.y > 0);
    if ((predictor & along_z) != 0) rest = rest - at(position - tile.area(), inside && row.z > 0);
    if ((predictor & along_y) != 0 && (predictor & along_z) != 0) {
      rest = rest + at(position - tile.width() - tile.area(), inside && row.y > 0 && row.z > 0);
    }
    return rest;
  }
};

PLAIT_KERNEL_CODE Word residual_cost(Word residual) {
  const float size = std::abs(static_cast<float>(static_cast<std::int32_t>(residual))) + 1;
  return std::bit_cast<Word>(size) >> cost_shift;
}

/// Has a barrier inside.
template <Level level>
PLAIT_KERNEL_CODE int choose_predictor(const Neighbours& codes, const Box& box) {
  constexpr int sampling_warps = sample_count(level) * (group_values / 4) / warp_lanes;
  if (warp_index() < sampling_warps) {
    const int position =
        sample_position(codes.tile, box, thread_index() >> 3) + 4 * (thread_index() & 7);
    const Point point = codes.tile.point(position);
    PLAIT_UNROLL
    for (int predictor = 0; predictor < predictor_count; predictor += 2) {
      const Quad rest = codes.across(position, point, true, predictor);
      Word left = codes.across(position - 4, point, point.x > 0, predictor).at[3];
      Word without_x = 0;
      Word with_x = 0;
      PLAIT_UNROLL
      for (const Word here : rest.at) {
        without_x += residual_cost(here);
        with_x += residual_cost(here - left);
        left = here;
      }
      without_x = warp_sum(without_x);
      with_x = warp_sum(with_x);
      if (lane_index() == 0) {
        codes.shared.costs[warp_index()][predictor] = without_x;
        codes.shared.costs[warp_index()][predictor + along_x] = with_x;
      }
    }
  }
  sync_block();
  const int predictor = lane_index() % predictor_count;
  Word cost = 0;
  PLAIT_UNROLL
  for (int warp = 0; warp < sampling_warps; ++warp) cost += codes.shared.costs[warp][predictor];
  return static_cast<int>(warp_min(predictor_key(cost, predictor)) % predictor_count);
}

PLAIT_KERNEL_CODE void put_quad(Group& group, int first, Quad quad) {
  PLAIT_UNROLL
  for (int i = 0; i < 4; ++i) group[first + i] = quad.at[i];
}

PLAIT_KERNEL_CODE void load_residuals(const Neighbours& codes, int predictor, Group& group) {
  const int position = group_position();
  const Point point = codes.tile.point(position);
  if (predictor <= along_x) {  // Spares the most common predictors the tests for other rows.
    PLAIT_UNROLL
    for (int i = 0; i < group_values; i += 4) put_quad(group, i, codes.shared.quad(position + i));
  } else {
    PLAIT_UNROLL
    for (int i = 0; i < group_values; i += 4) {
      put_quad(group, i, codes.across(position + i, point, true, predictor));
    }
  }
  if ((predictor & along_x) == 0) return;
  PLAIT_UNROLL
  for (int i = group_values - 1; i > 0; --i) group[i] -= group[i - 1];
  group[0] -= codes.across(position - 4, point, point.x > 0, predictor).at[3];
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
    group[i] = group_position() + i < box.count() ? shared.code(group_position() + i) : 0;
  }
}

PLAIT_KERNEL_CODE void store_group(Shared& shared, const Group& group) {
  PLAIT_UNROLL
  for (int i = 0; i < group_values; i += 4) {
    shared.quad(group_position() + i) = {{group[i], group[i + 1], group[i + 2], group[i + 3]}};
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
  shared.per_thread[thread_index()] = before;
  sync_block();
  const Word carry = before - shared.per_thread[thread_index() & -(tile.width() / group_values)];
  PLAIT_UNROLL
  for (Word& code : group) code += carry;
}

/// Running sums along an axis with `1 << extent_bits` values that lie `1 << stride_bits` apart.
/// Ends with a barrier.
PLAIT_KERNEL_CODE void sum_columns(Shared& shared, int stride_bits, int extent_bits) {
  const int stride = 1 << stride_bits;
  for (int column = 4 * thread_index(); column < tile_values >> extent_bits;
       column += 4 * block_threads) {
    int position = (column >> stride_bits << (stride_bits + extent_bits)) + (column & (stride - 1));
    Quad sum = shared.quad(position);
    for (int step = 1; step < 1 << extent_bits; ++step) {
      position += stride;
      sum = sum + shared.quad(position);
      shared.quad(position) = sum;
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
