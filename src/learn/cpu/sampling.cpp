#include "learn/cpu/sampling.hpp"

#include <algorithm>
#include <numbers>

#include "learn/random.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learn/cpu/sampling.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, as Highway requires.
#include <hwy/contrib/math/math-inl.h>

#include "learn/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::learn::cpu::HWY_NAMESPACE {
namespace {

constexpr Tag<float> d;

/// Highway's takes neither NaN nor infinity.
HWY_INLINE Vector<float> exponential(Vector<float> x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(d, hn::Max(x, all<float>(-80))));
}

void draw_normals(std::uint64_t seed, std::uint64_t first, std::span<float> values) {
  constexpr std::int64_t most = 64;  // Pairs at once.
  for (std::int64_t left = std::ssize(values); left > 0; left -= 2 * most, first += most) {
    const std::int64_t pairs = std::min(most, (left + 1) / 2);
    HWY_ALIGN float x[most];
    HWY_ALIGN float y[most];
    for (std::int64_t i = 0; i < pairs; ++i) {
      const std::uint64_t word = mix(seed, first + i);
      x[i] = (static_cast<float>(static_cast<std::uint32_t>(word)) + 1) * 0x1p-32F;
      y[i] = static_cast<float>(static_cast<std::int32_t>(word >> 40)) * 0x1p-24F;
    }
    for_each_vector<float>(pairs, [&](std::int64_t i, std::int64_t count) PLAIT_INLINED {
      const auto height = hn::Max(load(x + i, count), all<float>(0x1p-32));
      const auto radius = hn::Sqrt(hn::Mul(all<float>(-2), hn::Log(d, height)));
      const auto angle = hn::Mul(all<float>(2 * std::numbers::pi), load(y + i, count));
      store(hn::Mul(radius, hn::Cos(d, angle)), x + i);
      store(hn::Mul(radius, hn::Sin(d, angle)), y + i);
    });
    const std::span<float> to = values.last(left);
    for (std::int64_t i = 0; i < pairs; ++i) {
      to[2 * i] = x[i];
      if (2 * i + 1 < left) to[2 * i + 1] = y[i];
    }
  }
}

void exponentiate(std::span<float> values) {
  for_each_vector<float>(std::ssize(values), [&](std::int64_t i, std::int64_t count) PLAIT_INLINED {
    store(exponential(load(&values[i], count)), &values[i], count);
  });
}

void squash(std::span<float> values, std::span<float> log_p) {
  for_each_vector<float>(std::ssize(values), [&](std::int64_t i, std::int64_t count) PLAIT_INLINED {
    // With e = exp(-2|u|), 1 - tanh(u)² is 4e / (1 + e)², which stays exact where tanh is 1.
    const auto u = load(&values[i], count);
    const auto log_e = hn::Mul(all<float>(-2), hn::Abs(u));
    const auto e = exponential(log_e);
    const auto sum = hn::Add(all<float>(1), e);
    store(hn::CopySign(hn::Div(hn::Sub(all<float>(1), e), sum), u), &values[i], count);
    const auto log_slope =
        hn::MulAdd(all<float>(-2), hn::Log(d, hn::Mul(sum, all<float>(0.5))), log_e);
    store(hn::Sub(load(&log_p[i], count), log_slope), &log_p[i], count);
  });
}

}  // namespace
}  // namespace plait::learn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::learn::cpu {

HWY_EXPORT(draw_normals);
HWY_EXPORT(exponentiate);
HWY_EXPORT(squash);

void draw_normals(std::uint64_t seed, std::uint64_t first, std::span<float> values) {
  HWY_DYNAMIC_DISPATCH(draw_normals)(seed, first, values);
}

void exponentiate(std::span<float> values) { HWY_DYNAMIC_DISPATCH(exponentiate)(values); }

void squash(std::span<float> values, std::span<float> log_p) {
  HWY_DYNAMIC_DISPATCH(squash)(values, log_p);
}

}  // namespace plait::learn::cpu
#endif
