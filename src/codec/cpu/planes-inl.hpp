// Bit planes of groups of bytes. Highway includes this once for each instruction set.

#if defined(PLAIT_CODEC_PLANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CODEC_PLANES_INL
#undef PLAIT_CODEC_PLANES_INL
#else
#define PLAIT_CODEC_PLANES_INL
#endif

#include "codec/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::codec::cpu::HWY_NAMESPACE {

using Words = Tag<Word>;
using Bytes = Tag<std::uint8_t>;
/// As many bytes as `Words` has lanes.
using NarrowBytes = hn::Rebind<std::uint8_t, Words>;

/// Planes are handled four at a time, so that the number of steps seldom changes from one group to
/// the next, and the CPU predicts it. Up to three words after the last plane are overwritten.
HWY_INLINE void store_planes(const std::uint8_t* bytes, int planes, Word* out) {
  const Bytes d;
  for (int first = 0; first < 8; first += 4) {
    if (first >= planes) return;
    Word words[4] = {};
    for (int i = 0; i < group_values; i += lanes(d)) {
      const auto values = hn::Load(d, bytes + i);
      for (int plane = 0; plane < 4; ++plane) {
        const auto bit = hn::Set(d, static_cast<std::uint8_t>(1 << (first + plane)));
        words[plane] |= bits_of_mask(d, hn::TestBit(values, bit)) << i;
      }
    }
    for (int plane = 0; plane < 4; ++plane) out[first + plane] = words[plane];
  }
}

/// Reads up to three words after the last plane, and leaves their bits in the bytes.
HWY_INLINE void load_planes(const Word* in, int planes, std::uint8_t* bytes) {
  const Bytes d;
  for (int i = 0; i < group_values; i += lanes(d)) {
    auto values = hn::Zero(d);
    for (int first = 0; first < 8; first += 4) {
      if (first >= planes) break;
      for (int plane = first; plane < first + 4; ++plane) {
        const auto bit = hn::Set(d, static_cast<std::uint8_t>(1 << plane));
        values = hn::Or(values, hn::IfThenElseZero(mask_of_bits(d, in[plane] >> i), bit));
      }
    }
    hn::Store(values, d, bytes + i);
  }
}

/// The low bytes of a group's words after a shift to the right.
HWY_INLINE void narrow_group(const Word* words, int shift, std::uint8_t* bytes) {
  const Words d;
  for (int i = 0; i < group_values; i += lanes(d)) {
    const auto shifted = hn::ShiftRightSame(hn::Load(d, words + i), shift);
    hn::StoreU(hn::TruncateTo(NarrowBytes(), shifted), NarrowBytes(), bytes + i);
  }
}

HWY_INLINE hn::Vec<Words> widen(const std::uint8_t* bytes) {
  return hn::PromoteTo(Words(), hn::LoadU(NarrowBytes(), bytes));
}

}  // namespace plait::codec::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
