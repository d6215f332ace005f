// The most arithmetic that a core can do, with the widest vectors that it has.
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "peak.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, as Highway requires.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace plait::bench::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

std::int64_t multiply_and_add() {
  // Enough independent sums to fill every unit, and few enough to stay in registers.
  constexpr int count = HWY_ARCH_X86 ? 12 : 24;
  constexpr std::int64_t repeats = 100'000;
  const hn::ScalableTag<float> d;
  volatile float opaque = 0.5F;
  const auto factor = hn::Set(d, opaque);
  hn::Vec<decltype(d)> sums[count];
#pragma GCC unroll 24
  for (auto& sum : sums) sum = hn::Set(d, opaque);
  for (std::int64_t i = 0; i < repeats; ++i) {
#pragma GCC unroll 24
    for (auto& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
#pragma GCC unroll 24
  for (const auto& sum : sums) opaque = hn::GetLane(hn::SumOfLanes(d, sum));
  return repeats * count * 2 * static_cast<std::int64_t>(hn::Lanes(d));
}

}  // namespace
}  // namespace plait::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::bench {

HWY_EXPORT(multiply_and_add);

/// Returns how many float32 operations it did.
extern "C" std::int64_t run_at_peak() { return HWY_DYNAMIC_DISPATCH(multiply_and_add)(); }

}  // namespace plait::bench
#endif
