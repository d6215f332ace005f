#pragma once

// The operations that codec/gpu/warp.hpp describes.

#include <cuda_fp16.h>

#include <cstdint>

#include "codec/bits.hpp"

namespace plait::codec::gpu {

inline constexpr Word all_lanes = 0xFFFFFFFF;

PLAIT_KERNEL_CODE int thread_index() { return threadIdx.x; }
PLAIT_KERNEL_CODE int block_index() { return blockIdx.x; }
PLAIT_KERNEL_CODE int block_count() { return gridDim.x; }

PLAIT_KERNEL_CODE void sync_block() { __syncthreads(); }
PLAIT_KERNEL_CODE bool sync_block_any(bool vote) { return __syncthreads_or(vote) != 0; }

PLAIT_KERNEL_CODE Word warp_ballot(bool vote) { return __ballot_sync(all_lanes, vote); }
PLAIT_KERNEL_CODE Word warp_sum(Word value) { return __reduce_add_sync(all_lanes, value); }
PLAIT_KERNEL_CODE Word warp_min(Word value) { return __reduce_min_sync(all_lanes, value); }
PLAIT_KERNEL_CODE Word warp_max(Word value) { return __reduce_max_sync(all_lanes, value); }
PLAIT_KERNEL_CODE std::uint64_t warp_shift_up(std::uint64_t value, int distance) {
  return __shfl_up_sync(all_lanes, value, distance);
}
PLAIT_KERNEL_CODE std::uint64_t warp_broadcast(std::uint64_t value, int lane) {
  return __shfl_sync(all_lanes, value, lane);
}

PLAIT_KERNEL_CODE void shared_atomic_or(Word* word, Word bits) { atomicOr(word, bits); }

PLAIT_KERNEL_CODE void publish(std::uint64_t* place, std::uint64_t value) {
  asm volatile("st.relaxed.gpu.u64 [%0], %1;" : : "l"(place), "l"(value) : "memory");
}
PLAIT_KERNEL_CODE std::uint64_t observe(const std::uint64_t* place) {
  std::uint64_t value;
  asm volatile("ld.relaxed.gpu.u64 %0, [%1];" : "=l"(value) : "l"(place) : "memory");
  return value;
}

// The compiler splits a plain assignment of four values into four stores.
template <class Bits>
PLAIT_KERNEL_CODE void store_four(Bits* place, Bits first, Bits second, Bits third, Bits fourth) {
  if constexpr (sizeof(Bits) == 2) {
    __stwb(reinterpret_cast<ushort4*>(place), {first, second, third, fourth});
  } else if constexpr (sizeof(Bits) == 4) {
    __stwb(reinterpret_cast<uint4*>(place), {first, second, third, fourth});
  } else {
    __stwb(reinterpret_cast<ulonglong2*>(place), {first, second});
    __stwb(reinterpret_cast<ulonglong2*>(place) + 1, {third, fourth});
  }
}

// With a constant mask, the compiler makes two instructions of the plain expression.
PLAIT_KERNEL_CODE Word select_bits(Word mask, Word ones, Word zeros) {
  Word bits;
  asm("lop3.b32 %0, %1, %2, %3, 0xCA;" : "=r"(bits) : "r"(mask), "r"(ones), "r"(zeros));
  return bits;
}
PLAIT_KERNEL_CODE Word permute_bytes(Word low, Word high, Word selector) {
  return __byte_perm(low, high, selector);
}
PLAIT_KERNEL_CODE Word funnel_left(Word low, Word high, int shift) {
  return __funnelshift_lc(low, high, shift);
}
PLAIT_KERNEL_CODE Word funnel_right(Word low, Word high, int shift) {
  return __funnelshift_rc(low, high, shift);
}

PLAIT_KERNEL_CODE std::int32_t round_to_int(float value) { return __float2int_rn(value); }
PLAIT_KERNEL_CODE std::int32_t round_to_int(double value) { return __double2int_rn(value); }
PLAIT_KERNEL_CODE float widen_float16(std::uint16_t bits) {
  return __half2float(__ushort_as_half(bits));
}
PLAIT_KERNEL_CODE std::uint16_t narrow_to_float16(float value) {
  return __half_as_ushort(__float2half_rn(value));
}

}  // namespace plait::codec::gpu
