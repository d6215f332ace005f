#pragma once

#include <algorithm>
#include <cstddef>

namespace plait {

inline constexpr std::size_t cache_line = 64;

struct CopyHints {
  /// Spoils the source by writing to each of its cache lines. That moves them to this core alone,
  /// and a core refills such lines up to four times as fast as lines that both still hold.
  bool claim_source = false;

  /// Writes past the caches, for a destination too large for them.
  bool bypass_cache = false;
};

void copy_bytes(std::byte* destination, std::byte* source, std::size_t bytes, CopyHints hints);

/// `CopyHints::claim_source` on its own.
void claim(std::byte* data, std::size_t bytes);

/// Starts to take cache lines from the cores that have read them, so that later stores need not
/// wait. It stops where asking for more would itself have to wait.
inline void prefetch_for_write(const void* data, std::size_t bytes) {
  for (std::size_t at = 0; at < std::min(bytes, 66 * cache_line); at += cache_line) {
    const std::byte* line = static_cast<const std::byte*>(data) + at;
#ifdef __x86_64__
    // The builtin fetches only for reading, unless the whole build is for newer processors.
    asm("prefetchw (%0)" : : "r"(line));
#else
    __builtin_prefetch(line, 1);
#endif
  }
}

}  // namespace plait
