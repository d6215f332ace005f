// What the codec's Highway kernels share. Highway includes this once for each instruction set.

#if defined(PLAIT_CODEC_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CODEC_SIMD_INL
#undef PLAIT_CODEC_SIMD_INL
#else
#define PLAIT_CODEC_SIMD_INL
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

#include "codec/format.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::codec::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Vectors have fixed widths on the targets in use, and none reaches beyond a group.
template <class T>
using Tag = hn::CappedTag<T, group_values>;

template <class D>
constexpr int lanes(D d) {
  return static_cast<int>(hn::MaxLanes(d));
}

/// A bit for each lane.
template <class D>
HWY_INLINE Word bits_of_mask(D d, hn::Mask<D> mask) {
  std::uint8_t bytes[8] = {};
  hn::StoreMaskBits(d, mask, bytes);
  Word bits = 0;
  std::memcpy(&bits, bytes, sizeof bits);
  return bits;
}

}  // namespace plait::codec::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
