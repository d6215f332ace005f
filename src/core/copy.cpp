#include "core/copy.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "core/region.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/copy.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <bool Claim, bool Bypass>
void copy_lines_as(std::byte* destination, std::byte* source, std::size_t bytes) {
  const hn::CappedTag<std::uint32_t, cache_line / sizeof(std::uint32_t)> d;
  for (std::size_t line = 0; line < bytes; line += cache_line) {
    const auto* from = reinterpret_cast<const std::uint32_t*>(source + line);
    auto* to = reinterpret_cast<std::uint32_t*>(destination + line);
    for (std::size_t i = 0; i < cache_line / sizeof(std::uint32_t); i += hn::Lanes(d)) {
      if constexpr (Bypass) {
        hn::Stream(hn::LoadU(d, from + i), d, to + i);
      } else {
        hn::Store(hn::LoadU(d, from + i), d, to + i);
      }
    }
    if constexpr (Claim) source[line] = {};
  }
  if constexpr (Bypass) hwy::FlushStream();
}

/// Whole lines, to a destination that starts one.
void copy_lines(std::byte* destination, std::byte* source, std::size_t bytes, CopyHints hints) {
  if (!hints.bypass_cache) return copy_lines_as<true, false>(destination, source, bytes);
  if (!hints.claim_source) return copy_lines_as<false, true>(destination, source, bytes);
  copy_lines_as<true, true>(destination, source, bytes);
}

}  // namespace
}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {

HWY_EXPORT(copy_lines);

void copy_bytes(std::byte* destination, std::byte* source, std::size_t bytes, CopyHints hints) {
  if (bytes < 4 * cache_line || !(hints.claim_source || hints.bypass_cache)) {
    std::memcpy(destination, source, bytes);
    return;
  }
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(destination) % cache_line;
  const std::size_t tail = head + round_down(bytes - head, cache_line);
  std::memcpy(destination, source, head);
  HWY_DYNAMIC_DISPATCH(copy_lines)(destination + head, source + head, tail - head, hints);
  std::memcpy(destination + tail, source + tail, bytes - tail);
}

void claim(std::byte* data, std::size_t bytes) {
  for (std::size_t line = 0; line < bytes; line += cache_line) data[line] = {};
}

}  // namespace plait
#endif
