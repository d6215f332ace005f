#pragma once

// Bit operations for code that both nvcc and the host compiler translate.

#include <bit>
#include <cstdint>

// Code that is part of a kernel under nvcc and ordinary code elsewhere. Functions that are
// constexpr serve both sides without it.
#ifdef __CUDACC__
#define PLAIT_KERNEL_CODE __device__ __forceinline__
#define PLAIT_KERNEL_TABLE __device__ constexpr
#define PLAIT_UNROLL _Pragma("unroll")
#else
#define PLAIT_KERNEL_CODE inline
#define PLAIT_KERNEL_TABLE inline constexpr
#ifndef PLAIT_UNROLL
#define PLAIT_UNROLL _Pragma("GCC unroll 32")
#endif
#endif

namespace plait::codec {

using Word = std::uint32_t;

static_assert(std::endian::native == std::endian::little, "streams are read as native words");

#ifdef __CUDACC__
PLAIT_KERNEL_CODE int bit_width(Word word) { return 32 - __clz(word); }
PLAIT_KERNEL_CODE int count_ones(Word word) { return __popc(word); }
PLAIT_KERNEL_CODE int trailing_zeros(Word word) { return __clz(__brev(word)); }
#else
/// From the exponent of a float, so that loops over it become vectors. Clearing the bit after each
/// one keeps the float from rounding up to a power of two.
inline int bit_width(Word word) {
  const float half = static_cast<float>(static_cast<std::int32_t>((word & ~(word >> 1)) >> 1));
  return (std::bit_cast<std::int32_t>(half + 0.5F) >> 23) - 126 + int{word != 0};
}
inline int count_ones(Word word) { return std::popcount(word); }
inline int trailing_zeros(Word word) { return std::countr_zero(word); }
#endif

/// A mask of the lowest 0 to 32 bits.
constexpr Word low_bits(int count) { return static_cast<Word>((std::uint64_t{1} << count) - 1); }

template <class T>
constexpr T divide_up(T total, T part) {
  return (total + part - 1) / part;
}

/// 0, -1, 1, -2, ... in two's complement become 0, 1, 2, 3, ...
constexpr Word fold_sign(Word residual) {
  return (residual << 1) ^ static_cast<Word>(static_cast<std::int32_t>(residual) >> 31);
}

constexpr Word unfold_sign(Word folded) { return (folded >> 1) ^ (0 - (folded & 1)); }

}  // namespace plait::codec
