#include "learn/cpu/activate.hpp"

#include <algorithm>
#include <array>
#include <numbers>

#include "learn/formulas.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learn/cpu/activate.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, as Highway requires.
#include <hwy/contrib/math/math-inl.h>

#include "learn/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::learn::cpu::HWY_NAMESPACE {
namespace {

/// The Chebyshev fit of Φ(-x) exp(x² / 2) (x + 4) by a polynomial in (x - 4) / (x + 4), highest
/// power first. It reaches from 0 to where Φ(-x) underflows: 15 in float32, and 40 in float64.
template <class T>
constexpr auto normal_tail = std::to_array<double>(
    {-9.9906241600232759e-10, -1.0152957176496179e-11, 1.3976528155950821e-08,
     1.4842390072751344e-08,  -7.6347128434410856e-08, -1.546196819122192e-07,
     2.6354310560684456e-07,  1.0200713392568465e-06,  -6.2499069953697853e-07,
     -5.9190131861540437e-06, 7.1493083254784012e-07,  3.5144214968257802e-05,
     -1.9078434059248706e-06, -0.00023109482414997105, 0.00013334424978358428,
     0.0016308184424805887,   -0.0034796923618040597,  -0.0075401889656250172,
     0.060396574890676652,    -0.18652185795969339,    0.38713740074221936,
     -0.60789664197189175,    0.75528513041575152});
template <>
constexpr auto normal_tail<float> = std::to_array<double>(
    {-0.000125558386, 0.000188996519, 0.00156688169, -0.00352097282, -0.00752540242, 0.0604061855,
     -0.186523307, 0.387136683, -0.607896594, 0.755285139});

template <class T>
class Activator {
 public:
  static void run(Activation f, const Dropout& dropout, const Matrix& y, const Matrix& slope,
                  std::int64_t first, std::int64_t end) {
    for (std::int64_t i = first; i < end; ++i) {
      const Row row{static_cast<T*>(y.data) + i * y.stride,
                    slope.data ? static_cast<T*>(slope.data) + i * slope.stride : nullptr,
                    y.columns};
      functions[static_cast<std::size_t>(f)](row);
      if (dropout.probability > 0) drop(dropout, DropoutLots(dropout, i), row);
    }
  }

 private:
  using V = Vector<T>;
  static constexpr Tag<T> d{};

  struct Row {
    T* values;
    T* slopes;
    std::int64_t size;
  };

  struct Point {
    V value;
    V slope;
  };

  /// Highway's exponentials take no infinity, and at this bound they have reached their limits.
  static HWY_INLINE V bounded(V x) { return hn::Max(x, all<T>(sizeof(T) == 4 ? -110 : -750)); }
  static HWY_INLINE V decay(V x) { return hn::Exp(d, bounded(hn::Neg(hn::Abs(x)))); }
  static HWY_INLINE auto is_positive(V x) { return hn::Gt(x, all<T>(0)); }

  static HWY_INLINE Point identity(V x) { return {x, all<T>(1)}; }
  static HWY_INLINE Point rectified(V x) { return {relu(x), relu_slope(x)}; }

  static HWY_INLINE Point leaky_relu(V x) {
    const V slope = hn::IfThenElse(is_positive(x), all<T>(1), all<T>(leaky_relu_slope));
    return {hn::Mul(x, slope), slope};
  }

  static HWY_INLINE Point elu(V x) {
    const V below = hn::Expm1(d, hn::Max(hn::Neg(hn::Abs(x)), all<T>(-40)));
    return {hn::IfThenElse(is_positive(x), x, below),
            hn::IfThenElse(is_positive(x), all<T>(1), decay(x))};
  }

  static HWY_INLINE Point gelu(V x) {
    const V far = hn::Min(hn::Abs(x), all<T>(sizeof(T) == 4 ? 15 : 40));
    const V inverse = hn::Div(all<T>(1), hn::Add(far, all<T>(4)));
    const V u = hn::Mul(hn::Sub(far, all<T>(4)), inverse);
    V fit = all<T>(0);
    PLAIT_UNROLLED for (const double term : normal_tail<T>) fit = hn::MulAdd(fit, u, all<T>(term));
    const V bell = decay(hn::Mul(hn::Mul(far, far), all<T>(0.5)));
    const V tail = hn::Mul(hn::Mul(fit, inverse), bell);
    const V share = hn::IfThenElse(is_positive(x), hn::Sub(all<T>(1), tail), tail);
    const V density = hn::Mul(bell, all<T>(std::numbers::inv_sqrtpi / std::numbers::sqrt2));
    return {hn::Mul(x, share), hn::MulAdd(x, density, share)};
  }

  static HWY_INLINE Point sigmoid(V x) {
    const V small = decay(x);
    const V upper = hn::Div(all<T>(1), hn::Add(all<T>(1), small));
    const V lower = hn::Mul(small, upper);
    return {hn::IfThenElse(is_positive(x), upper, lower), hn::Mul(upper, lower)};
  }

  static HWY_INLINE Point silu(V x) {
    const Point gate = sigmoid(x);
    return {hn::Mul(x, gate.value), hn::MulAdd(x, gate.slope, gate.value)};
  }

  /// m / (m + 2), where m = exp(2|x|) - 1 = 2^n (exp(r) - 1) + (2^n - 1). It takes half the
  /// operations of Highway's, which allows for arguments that cannot occur here.
  static HWY_INLINE V float_tanh(V x) {
    const V far = hn::Min(hn::Abs(hn::Add(x, x)), all<T>(20));
    // Adding this rounds to a whole number, and leaves the exponent of 2^n in the lowest bits.
    const V shifter = all<T>(0x1.8p23 + 127);
    const V shifted = hn::MulAdd(far, all<T>(std::numbers::log2e), shifter);
    const V r = hn::NegMulAdd(hn::Sub(shifted, shifter), all<T>(std::numbers::ln2), far);
    V series = all<T>(1.0 / 5040);
    PLAIT_UNROLLED for (const double factorial : {720, 120, 24, 6, 2}) {
      series = hn::MulAdd(series, r, all<T>(1 / factorial));
    }
    const hn::RebindToUnsigned<Tag<T>> du;
    const V power = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(du, shifted)));
    const V m = hn::MulAdd(power, hn::MulAdd(hn::Mul(r, r), series, r), hn::Sub(power, all<T>(1)));
    return hn::CopySignToAbs(hn::Div(m, hn::Add(m, all<T>(2))), x);
  }

  static HWY_INLINE Point tanh(V x) {
    const V value = sizeof(T) == 4 ? float_tanh(x) : hn::Tanh(d, x);
    return {value, hn::NegMulAdd(value, value, all<T>(1))};
  }

  static HWY_INLINE Point softplus(V x) {
    const auto is_linear = hn::Gt(x, all<T>(softplus_threshold));
    return {hn::IfThenElse(is_linear, x, hn::Add(relu(x), hn::Log1p(d, decay(x)))),
            hn::IfThenElse(is_linear, all<T>(1), sigmoid(x).value)};
  }

  template <Point (*Function)(V)>
  static void apply(Row row) {
    for_each_vector<T>(row.size, [&](std::int64_t i, std::int64_t count) PLAIT_INLINED {
      const V x = load(row.values + i, count);
      const auto is_nan = hn::IsNaN(x);
      const Point point = Function(hn::IfThenZeroElse(is_nan, x));
      store(hn::IfThenElse(is_nan, x, point.value), row.values + i, count);
      if (row.slopes) store(hn::IfThenElse(is_nan, x, point.slope), row.slopes + i, count);
    });
  }

  static constexpr std::array<void (*)(Row), activation_names.size()> functions{
      apply<identity>, apply<rectified>, apply<leaky_relu>, apply<elu>,     apply<gelu>,
      apply<silu>,     apply<tanh>,      apply<sigmoid>,    apply<softplus>};

  /// DropoutLots::lot for a vector of columns.
  static HWY_INLINE V lots_from(DropoutLots lots, std::int64_t column) {
    const hn::Rebind<std::uint32_t, Tag<T>> du;
    auto hash =
        hn::Add(hn::Iota(du, 0), hn::Set(du, static_cast<std::uint32_t>(column) + lots.low));
    hash = hn::Mul(hash, hn::Set(du, DropoutLots::first_factor));
    hash = hn::Xor(hn::Xor(hash, hn::ShiftRight<16>(hash)), hn::Set(du, lots.high));
    hash = hn::Mul(hash, hn::Set(du, DropoutLots::second_factor));
    hash = hn::Mul(hn::Xor(hash, hn::ShiftRight<13>(hash)), hn::Set(du, DropoutLots::third_factor));
    const auto whole = hn::BitCast(hn::Rebind<std::int32_t, Tag<T>>(), hn::ShiftRight<8>(hash));
    if constexpr (sizeof(T) == 4) {
      return hn::ConvertTo(d, whole);
    } else {
      return hn::PromoteTo(d, whole);
    }
  }

  static void drop(const Dropout& dropout, DropoutLots lots, Row row) {
    const V threshold = all<T>(DropoutLots::threshold(dropout));
    const V gain = all<T>(DropoutLots::gain(dropout));
    for (std::int64_t i = 0; i < row.size; i += lanes<T>) {
      const std::int64_t count = std::min(lanes<T>, row.size - i);
      const V factor = hn::IfThenZeroElse(hn::Lt(lots_from(lots, i), threshold), gain);
      store(hn::Mul(factor, load(row.values + i, count)), row.values + i, count);
      if (row.slopes) store(hn::Mul(factor, load(row.slopes + i, count)), row.slopes + i, count);
    }
  }
};

void activate_rows(DType dtype, Activation f, const Dropout& dropout, const Matrix& y,
                   const Matrix& slope, std::int64_t first, std::int64_t end) {
  if (dtype == DType::float32) return Activator<float>::run(f, dropout, y, slope, first, end);
  Activator<double>::run(f, dropout, y, slope, first, end);
}

}  // namespace
}  // namespace plait::learn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::learn::cpu {

HWY_EXPORT(activate_rows);

void activate_rows(DType dtype, Activation f, const Dropout& dropout, const Matrix& y,
                   const Matrix& slope, std::int64_t first, std::int64_t end) {
  HWY_DYNAMIC_DISPATCH(activate_rows)(dtype, f, dropout, y, slope, first, end);
}

}  // namespace plait::learn::cpu
#endif
