#pragma once

// All that the kernels ask of a GPU. Under nvcc these are its own instructions; elsewhere they are
// only declared, and the tests define them with an emulator.

#include <algorithm>
#include <array>
#include <cstdint>

#include "codec/format.hpp"

#ifdef __CUDACC__
#include "codec/cuda/warp.cuh"
#else
namespace plait::codec::gpu {

int thread_index();
int block_index();
int block_count();

// Every thread of the block must reach these.
void sync_block();
bool sync_block_any(bool vote);

// Every thread of the warp must reach these.
Word warp_ballot(bool vote);
Word warp_sum(Word value);
Word warp_min(Word value);
Word warp_max(Word value);
/// The value of the lane `distance` below, or the caller's own if there is none.
std::uint64_t warp_shift_up(std::uint64_t value, int distance);
std::uint64_t warp_broadcast(std::uint64_t value, int lane);

void shared_atomic_or(Word* word, Word bits);

// Relaxed atomics between blocks.
void publish(std::uint64_t* place, std::uint64_t value);
std::uint64_t observe(const std::uint64_t* place);

/// Writes to device memory in as few accesses as can be. `place` is aligned for that.
template <class Bits>
void store_four(Bits* place, Bits first, Bits second, Bits third, Bits fourth) {
  std::ranges::copy(std::array{first, second, third, fourth}, place);
}

/// The bits of `ones` where `mask` has ones, and elsewhere those of `zeros`.
Word select_bits(Word mask, Word ones, Word zeros);
/// Byte `i` of the result is the byte of `high:low` that hex digit `i` of `selector` numbers.
Word permute_bytes(Word low, Word high, Word selector);
/// The upper word of `high:low << shift`, and the lower of `high:low >> shift`. Shifts stop at 32.
Word funnel_left(Word low, Word high, int shift);
Word funnel_right(Word low, Word high, int shift);

/// Ties go to the even neighbour.
std::int32_t round_to_int(float value);
std::int32_t round_to_int(double value);
float widen_float16(std::uint16_t bits);
std::uint16_t narrow_to_float16(float value);

}  // namespace plait::codec::gpu
#endif
