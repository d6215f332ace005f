#pragma once

// Where a chunk starts depends on the sizes of all before it. Blocks learn that in one pass, with
// the stream's own index as their only scratch memory: an entry is zero at first, then holds its
// chunk's size, and at last its final value. A block adds up sizes backwards until it meets a final
// entry. It only ever waits for blocks with lower numbers, which the GPU starts first.

#include <cstdint>

#include "codec/gpu/block.hpp"

namespace plait::codec::gpu {

inline constexpr std::uint64_t size_only = std::uint64_t{1} << 63;

PLAIT_KERNEL_CODE void announce_size(std::uint64_t* index, int chunk, int words) {
  publish(index + chunk, size_only | static_cast<std::uint64_t>(words));
}

/// A look at the index takes as long as dozens of blocks take to finish, so each must reach far.
inline constexpr int windows_per_look = 4;

/// For one whole warp. Returns the number of words before the chunk.
PLAIT_KERNEL_CODE std::uint64_t find_start(const std::uint64_t* index, int chunk) {
  std::uint64_t start = 0;
  for (int nearest = chunk - 1;;) {
    std::uint64_t entries[windows_per_look];
    PLAIT_UNROLL
    for (int window = 0; window < windows_per_look; ++window) {
      const int other = nearest - window * warp_lanes - lane_index();
      // Before the first chunk there are final entries that end at zero.
      entries[window] = other >= 0 ? observe(index + other) : index_entry(0, verbatim_descriptor);
    }
    PLAIT_UNROLL
    for (const std::uint64_t entry : entries) {
      const int sizes = trailing_zeros(warp_ballot(entry < size_only));
      start += warp_sum(lane_index() < sizes ? static_cast<Word>(entry) : 0);
      nearest -= sizes;
      if (sizes == warp_lanes) continue;
      const std::uint64_t after_sizes = warp_broadcast(entry, sizes);
      if (after_sizes != 0) return start + entry_end(after_sizes);
      break;
    }
  }
}

}  // namespace plait::codec::gpu
