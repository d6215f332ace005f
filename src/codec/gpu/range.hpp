#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "codec/gpu/values.hpp"

namespace plait::codec::gpu {

struct RangeJob {
  const void* values;
  std::int64_t count;
  ValueRange* of_blocks;
};

/// The blocks take turns over the array, and each reports the range of its finite values.
template <class E>
class RangeFinder {
 public:
  PLAIT_KERNEL_CODE RangeFinder(const RangeJob& job, Shared& shared) : job_(job), shared_(shared) {}

  PLAIT_KERNEL_CODE void run() {
    const auto* values = static_cast<const Bits*>(job_.values);
    const bool aligned = reinterpret_cast<std::uintptr_t>(values) % alignof(Four<Bits>) == 0;
    for (std::int64_t first = std::int64_t{block_index()} * tile_values; first < job_.count;
         first += std::int64_t{block_count()} * tile_values) {
      const std::int64_t count = std::min(job_.count - first, std::int64_t{tile_values});
      if (aligned && count == tile_values) {
        include_tile(values + first);
      } else {
        for (int i = thread_index(); i < count; i += block_threads) include(values[first + i]);
      }
    }
    report();
  }

 private:
  using Bits = typename E::Bits;
  using Real = typename E::Real;

  PLAIT_KERNEL_CODE void include(Bits bits) {
    const Real value = widen<E>(bits);
    const bool finite = std::abs(value) <= std::numeric_limits<Real>::max();
    if (finite && value < least_) least_ = value;
    if (finite && value > greatest_) greatest_ = value;
  }

  PLAIT_KERNEL_CODE void include_tile(const Bits* values) {
    PLAIT_UNROLL
    for (int pass = 0; pass < quad_passes; ++pass) {
      const Four<Bits> four = *reinterpret_cast<const Four<Bits>*>(values + quad_position(pass));
      PLAIT_UNROLL
      for (const Bits bits : four.at) include(bits);
    }
  }

  PLAIT_KERNEL_CODE void report() {
    auto* ranges = reinterpret_cast<ValueRange*>(shared_.words);
    ranges[thread_index()] = {least_, greatest_};
    for (int half = block_threads / 2; half > 0; half /= 2) {
      sync_block();
      if (thread_index() < half) ranges[thread_index()].include(ranges[thread_index() + half]);
    }
    if (thread_index() == 0) job_.of_blocks[block_index()] = ranges[0];
  }

  const RangeJob& job_;
  Shared& shared_;
  Real least_ = std::numeric_limits<Real>::infinity();
  Real greatest_ = -std::numeric_limits<Real>::infinity();
};

}  // namespace plait::codec::gpu
