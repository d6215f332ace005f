#pragma once

#include <algorithm>

#include "core/region.hpp"
#include "plait/core/deadline.hpp"

/// The sizes at which algorithms change, and the shares of the 8 MiB that a rank may stage.
namespace plait::comm::tuning {

inline constexpr std::size_t most_ranks_on_a_host = 512;

/// The most that travels inside an announcement.
inline constexpr std::size_t largest_inline = 16 * kib;

/// Every rank reads every announcement, so inline reductions shrink as the host grows. Where ranks
/// share cores, the further rounds of a staged one cost context switches.
constexpr std::size_t largest_inline_reduction(std::size_t seats, bool crowded) {
  return std::clamp<std::size_t>((crowded ? 64 : 8) * kib / (seats - 1), 256, largest_inline);
}

/// Below this, writing to the lines that were read costs more than it saves (see `CopyHints`).
inline constexpr std::size_t smallest_claim = 256;

/// From here on, reading a resident tensor in place pays for the extra wait at the end.
inline constexpr std::size_t smallest_resident = 8 * kib;

/// From here on, another `Way` than from cache to cache may be faster.
inline constexpr std::size_t smallest_choice = 32 * kib;

/// From here on, a copy would only push its own start out of the cache.
inline constexpr std::size_t smallest_beyond_cache = 12 * mib;

/// Reading in place stops this often, so that even a huge tensor hears Ctrl-C.
inline constexpr std::size_t longest_read = 256 * mib;

/// Writing to another rank's memory stops this often, to see whether its call has failed.
inline constexpr std::size_t longest_write = 256 * kib;

inline constexpr std::size_t staging_slots = 4;

constexpr std::size_t staging_bytes(std::size_t seats) {
  return std::clamp(seats * 128 * kib, 512 * kib, 2 * mib);
}

/// How much of each of `parts` parts moves in one step. Several steps let the copies of two ranks
/// overlap, if each has a core.
constexpr std::size_t step_bytes(std::size_t part_bytes, std::size_t parts, std::size_t seats,
                                 bool crowded) {
  const std::size_t most = std::min(staging_bytes(seats) / staging_slots / parts, 128 * kib);
  return round_down(crowded ? most : std::min(std::max(part_bytes / 8, 16 * kib), most),
                    cache_line);
}

inline constexpr std::size_t scratch_bytes = 128 * kib;

constexpr std::size_t ring_bytes(std::size_t seats) {
  return round_down(std::min(256 * kib, mib / seats), 2 * cache_line);
}

/// A larger message waits for its receive.
inline constexpr std::size_t largest_eager = 128 * kib;
inline constexpr std::size_t largest_eager_between_hosts = 16 * kib;

/// Between hosts: windows in flight, and the buffer of each.
inline constexpr std::size_t windows = 3;
inline constexpr std::size_t window_bytes = 1280 * kib;

/// With more, the pieces that fit a window would be mostly headers.
inline constexpr int most_ranks_that_compress = 256;

/// A compressed message between hosts goes in pieces, so that coding overlaps the transfer.
inline constexpr std::size_t coded_piece_bytes = 512 * kib;

/// What may travel with the first message of a collective between hosts.
constexpr std::size_t rider_bytes(std::size_t hosts) {
  return round_down(std::min(64 * kib, 256 * kib / (hosts + 1)), cache_line);
}

inline constexpr int spins = 256;
inline constexpr Seconds yield_for{0.002};
inline constexpr Seconds spin_for{50e-6};
/// A background thread competes with the program's own work for a core.
inline constexpr Seconds background_yield_for{50e-6};

}  // namespace plait::comm::tuning
