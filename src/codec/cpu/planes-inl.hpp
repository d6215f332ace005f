// Bit planes of groups. Highway includes this once for each instruction set.

#if defined(PLAIT_CODEC_PLANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CODEC_PLANES_INL
#undef PLAIT_CODEC_PLANES_INL
#else
#define PLAIT_CODEC_PLANES_INL
#endif

#include <array>
#include <type_traits>

#include "codec/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::codec::cpu::HWY_NAMESPACE {

using Words = Tag<Word>;
using Bytes = Tag<std::uint8_t>;

/// A group is a matrix of 32 x 32 bits, and its planes are the rows of the transposed matrix. Its
/// words are held as four octets, each in one vector or in several narrower ones.
class BitMatrix {
 public:
  using D = hn::CappedTag<Word, 8>;
  using V = hn::Vec<D>;
  static constexpr int width = static_cast<int>(hn::MaxLanes(D()));

  /// The vector that starts at word number `first`.
  HWY_INLINE V& at(int first) { return vectors_[first / width]; }

  HWY_INLINE void load_values(const Word* values) {
    PLAIT_UNROLL
    for (int i = 0; i < group_values; i += width) at(i) = hn::Load(D(), values + i);
  }

  /// Writes `8 * bytes` planes, however few are in use: a branch on that could not be predicted.
  template <int bytes>
  HWY_INLINE void store_planes(Word* out) {
    exchange_all<16>(32);
    exchange_all<8>(32);
    transpose_bytes(8 * bytes);
    PLAIT_UNROLL
    for (int i = 0; i < 8 * bytes; i += width) hn::StoreU(at(i), D(), out + i);
  }

  /// Reads `8 * bytes` words, of which the first `planes` count, and leaves the values.
  template <int bytes>
  HWY_INLINE void load_planes(const Word* in, int planes) {
    const Word* used = &ones_then_zeros[group_values - planes];
    PLAIT_UNROLL
    for (int i = 0; i < group_values; i += width) {
      at(i) =
          i < 8 * bytes ? hn::And(hn::LoadU(D(), in + i), hn::LoadU(D(), used + i)) : hn::Zero(D());
    }
    transpose_bytes(8 * bytes);
    exchange_all<8>(32);
    exchange_all<16>(32);
  }

 private:
  static constexpr auto ones_then_zeros = [] {
    std::array<Word, std::size_t{2} * group_values> words{};
    for (int i = 0; i < group_values; ++i) words[i] = ~Word{0};
    return words;
  }();

  /// 0x55555555, 0x33333333, 0x0F0F0F0F, 0x00FF00FF and 0x0000FFFF.
  static constexpr Word kept_bits(int distance) { return ~Word{0} / ((1 << distance) + 1); }

  static constexpr std::array<Word, 8> by_lane(int distance, Word lower, Word upper) {
    std::array<Word, 8> words{};
    for (int i = 0; i < 8; ++i) words[i] = (i & distance) == 0 ? lower : upper;
    return words;
  }

  /// One step of the transposition: words that lie `distance` apart trade half of their bits.
  template <int distance, class Vector>
  static HWY_INLINE void exchange(Vector& lower, Vector& upper) {
    const Vector kept = hn::Set(D(), kept_bits(distance));
    const Vector down = hn::ShiftRight<distance>(lower);
    const Vector up = hn::ShiftLeft<distance>(upper);
    lower = hn::Or(hn::And(kept, lower), distance == 16 ? up : hn::AndNot(kept, up));
    upper = hn::Or(hn::AndNot(kept, upper), distance == 16 ? down : hn::And(kept, down));
  }

  /// The same for words within one vector. The shuffles are found by their argument, because the
  /// target with a single lane does not declare them.
  template <int distance, class Vector>
  static HWY_INLINE void exchange(Vector& words) {
    static constexpr auto left = by_lane(distance, distance, 0);
    static constexpr auto right = by_lane(distance, 0, distance);
    static constexpr auto taken = by_lane(distance, ~kept_bits(distance), kept_bits(distance));
    Vector other;
    if constexpr (distance == 1) other = Shuffle2301(words);
    if constexpr (distance == 2) other = Shuffle1032(words);
    if constexpr (distance == 4) other = SwapAdjacentBlocks(words);
    other = hn::Shr(hn::Shl(other, hn::LoadU(D(), left.data())), hn::LoadU(D(), right.data()));
    words = hn::Xor(words, hn::And(hn::Xor(words, other), hn::LoadU(D(), taken.data())));
  }

  template <int distance>
  HWY_INLINE void exchange_all(int end) {
    PLAIT_UNROLL
    for (int i = 0; i < group_values; i += width) {
      if (i >= end) continue;
      if constexpr (distance < width) {
        exchange<distance>(at(i));
      } else if ((i & distance) == 0) {
        exchange<distance>(at(i), at(i + distance));
      }
    }
  }

  HWY_INLINE void transpose_bytes(int end) {
    exchange_all<4>(end);
    exchange_all<2>(end);
    exchange_all<1>(end);
  }

  V vectors_[group_values / width];
};

/// Calls `function` with the number of bytes that hold `planes` bits, as a constant from 1 to 4.
template <class Function>
HWY_INLINE auto with_bytes(int planes, Function function) {
  if (planes <= 8) return function(std::integral_constant<int, 1>());
  if (planes <= 16) return function(std::integral_constant<int, 2>());
  if (planes <= 24) return function(std::integral_constant<int, 3>());
  return function(std::integral_constant<int, 4>());
}

}  // namespace plait::codec::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
