#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "codec/format.hpp"

namespace plait::codec::cpu {

/// How many bytes each group of a tile lies after the first.
using GroupOffsets = std::array<std::int64_t, tile_groups>;

/// Asks for the memory of a whole tile, a group at a time. Called from the loops that only compute,
/// it lets memory and arithmetic overlap; the hardware could not guess a tile's short rows either.
class TilePrefetcher {
 public:
  TilePrefetcher() = default;
  TilePrefetcher(const std::byte* first, const GroupOffsets& offsets, int group_bytes)
      : first_(first), offsets_(offsets.data()), group_bytes_(group_bytes) {}

  [[gnu::always_inline]] void fetch(int group) const {
    if (first_ == nullptr) return;
    const std::byte* start = first_ + offsets_[group];
    line(start);
    // Rows seldom start with a cache line, so the last byte may lie in one more.
    line(start + group_bytes_ - 1);
    if (group_bytes_ > 64) line(start + 64);
    if (group_bytes_ > 128) {
      line(start + 128);
      line(start + 192);
    }
  }

 private:
  [[gnu::always_inline]] static void line(const std::byte* address) {
    __builtin_prefetch(address, 0, 2);
  }

  const std::byte* first_ = nullptr;
  const std::int64_t* offsets_ = nullptr;
  int group_bytes_ = 0;
};

}  // namespace plait::codec::cpu
