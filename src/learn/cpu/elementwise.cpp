#include "learn/cpu/elementwise.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learn/cpu/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "learn/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::learn::cpu::HWY_NAMESPACE {
namespace {

template <class T>
void combine(std::int64_t size, double a, const T* x, double b, T* y) {
  for_each_vector<T>(size, [&](std::int64_t i, std::int64_t n) PLAIT_INLINED {
    store(hn::MulAdd(all<T>(a), load(x + i, n), hn::Mul(all<T>(b), load(y + i, n))), y + i, n);
  });
}

template <class T>
void multiply(std::int64_t size, const T* factors, T* values) {
  for_each_vector<T>(size, [&](std::int64_t i, std::int64_t n) PLAIT_INLINED {
    store(hn::Mul(load(factors + i, n), load(values + i, n)), values + i, n);
  });
}

/// Keeps the same partial sums whatever the width of a vector.
template <class T>
double sum_of_squares(std::int64_t size, const T* values) {
  constexpr std::int64_t group = 32;
  constexpr std::int64_t width = lanes<double>;
  Vector<double> sums[group / width];
  PLAIT_UNROLLED for (auto& sum : sums) sum = all<double>(0);
  const auto add_group = [&](const T* from) PLAIT_INLINED {
    PLAIT_UNROLLED for (int v = 0; v < group / width; ++v) {
      const auto given = hn::LoadU(hn::Rebind<T, Tag<double>>(), from + v * width);
      if constexpr (std::is_same_v<T, double>) {
        sums[v] = hn::MulAdd(given, given, sums[v]);
      } else {
        const auto wide = hn::PromoteTo(Tag<double>(), given);
        sums[v] = hn::MulAdd(wide, wide, sums[v]);
      }
    }
  };
  std::int64_t i = 0;
  for (; i + group <= size; i += group) add_group(values + i);
  if (i < size) {
    T rest[group] = {};
    std::copy(values + i, values + size, rest);
    add_group(rest);
  }
  double parts[group];
  PLAIT_UNROLLED for (int v = 0; v < group / width; ++v) store(sums[v], parts + v * width);
  PLAIT_UNROLLED for (int half = group / 2; half > 0; half /= 2) {
    for (int j = 0; j < half; ++j) parts[j] += parts[j + half];
  }
  return parts[0];
}

template <class T>
double distance(std::int64_t size, const Distance& how, const T* output, const T* label,
                double scale, T* gradient) {
  // A lane adds up few enough losses to stay accurate in float32.
  constexpr std::int64_t run = 32 * lanes<T>;
  const Distance::Kind kind = how.kind;
  const auto delta = all<T>(how.delta);
  double total = 0;
  for (std::int64_t first = 0; first < size; first += run) {
    auto sum = all<T>(0);
    for_each_vector<T>(
        std::min(run, size - first), [&](std::int64_t i, std::int64_t n) PLAIT_INLINED {
          const auto error = hn::Sub(load(output + first + i, n), load(label + first + i, n));
          const auto magnitude = hn::Abs(error);
          auto slope = hn::Add(error, error);
          if (kind == Distance::Kind::mse) {
            sum = hn::MulAdd(error, error, sum);
          } else if (kind == Distance::Kind::l1) {
            sum = hn::Add(sum, magnitude);
            slope = hn::CopySign(relu_slope(magnitude), error);
          } else {
            const auto capped = hn::IfThenElse(hn::Gt(magnitude, delta), delta, magnitude);
            sum = hn::MulAdd(capped, hn::NegMulAdd(all<T>(0.5), capped, magnitude), sum);
            slope = hn::CopySign(capped, error);
          }
          if (gradient != nullptr) store(hn::Mul(slope, all<T>(scale)), gradient + first + i, n);
        });
    total += hn::GetLane(hn::SumOfLanes(Tag<T>(), sum));
  }
  return total;
}

template <class T>
void adam(std::int64_t size, const AdamFactors<T>& factors, T* weights, const T* gradient, T* mean,
          T* square, T* largest_square) {
  const AdamFactors<T> f = factors;
  for_each_vector<T>(size, [&](std::int64_t i, std::int64_t n) PLAIT_INLINED {
    // The CPU's own prefetcher stops at the end of each page.
    PLAIT_UNROLLED for (const T* array : {weights, mean, square}) fetch(array + i, 1024);
    const auto w = load(weights + i, n);
    auto g = hn::Mul(all<T>(f.gradient_scale), load(gradient + i, n));
    if (f.coupled_decay != 0) g = hn::MulAdd(all<T>(f.coupled_decay), w, g);
    auto m = load(mean + i, n);
    m = hn::MulAdd(all<T>(f.mean_rate), hn::Sub(g, m), m);
    auto v = hn::MulAdd(hn::Mul(all<T>(f.square_rate), g), g,
                        hn::Mul(all<T>(f.beta2), load(square + i, n)));
    store(m, mean + i, n);
    store(v, square + i, n);
    if (largest_square != nullptr) {
      const auto largest = load(largest_square + i, n);
      v = hn::IfThenElse(hn::Or(hn::Gt(largest, v), hn::IsNaN(largest)), largest, v);
      store(v, largest_square + i, n);
    }
    const auto ratio = hn::Div(m, hn::MulAdd(all<T>(f.root_scale), hn::Sqrt(v), all<T>(f.eps)));
    store(hn::NegMulAdd(all<T>(f.step_size), ratio, hn::Mul(all<T>(f.kept), w)), weights + i, n);
  });
}

template <class T>
void sgd(std::int64_t size, const SgdStep& step, T* weights, const T* gradient, T* velocity) {
  const SgdStep s = step;
  for_each_vector<T>(size, [&](std::int64_t i, std::int64_t n) PLAIT_INLINED {
    const auto w = load(weights + i, n);
    auto g = hn::Mul(all<T>(s.gradient_scale), load(gradient + i, n));
    if (s.weight_decay != 0) g = hn::MulAdd(all<T>(s.weight_decay), w, g);
    if (velocity != nullptr) {
      const auto v = s.first ? g
                             : hn::MulAdd(all<T>(1 - s.dampening), g,
                                          hn::Mul(all<T>(s.momentum), load(velocity + i, n)));
      store(v, velocity + i, n);
      g = s.nesterov ? hn::MulAdd(all<T>(s.momentum), v, g) : v;
    }
    store(hn::NegMulAdd(all<T>(s.learning_rate), g, w), weights + i, n);
  });
}

template <class T>
constexpr Elementwise<T> kernels{combine<T>,  multiply<T>, sum_of_squares<T>,
                                 distance<T>, adam<T>,     sgd<T>};

const Elementwise<float>* float_kernels() { return &kernels<float>; }
const Elementwise<double>* double_kernels() { return &kernels<double>; }

}  // namespace
}  // namespace plait::learn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::learn::cpu {

HWY_EXPORT(float_kernels);
HWY_EXPORT(double_kernels);

const Elementwise<float>& elementwise(float) { return *HWY_DYNAMIC_DISPATCH(float_kernels)(); }
const Elementwise<double>& elementwise(double) { return *HWY_DYNAMIC_DISPATCH(double_kernels)(); }

}  // namespace plait::learn::cpu
#endif
