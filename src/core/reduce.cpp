#include "core/reduce.hpp"

#include <cstdint>

#include "core/standard_arithmetic.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/reduce.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Highway's own float16 conversions mishandle infinities and NaN where the hardware has none.
constexpr bool converts_float16 =
    (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || (HWY_ARCH_ARM_A64 && HWY_TARGET < HWY_EMU128);

template <class T>
struct Plain {
  using Stored = T;
  using Wide = T;
  template <class D>
  static HWY_INLINE auto load(D d, const Stored* from) {
    return hn::LoadU(d, from);
  }
  template <class D>
  static HWY_INLINE auto narrow(D /*d*/, hn::Vec<D> value) {
    return value;
  }
};

struct Half {
  using Stored = hwy::float16_t;
  using Wide = float;
  template <class D>
  static HWY_INLINE auto load(D d, const Stored* from) {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<Stored, D>(), from));
  }
  template <class D>
  static HWY_INLINE auto narrow(D /*d*/, hn::Vec<D> value) {
    return hn::DemoteTo(hn::Rebind<Stored, D>(), value);
  }
};

/// By hand, because Highway 1.0 truncates where this must round to nearest even.
struct Brain {
  using Stored = std::uint16_t;
  using Wide = float;
  template <class D>
  static HWY_INLINE auto load(D d, const Stored* from) {
    const auto codes = hn::LoadU(hn::Rebind<Stored, D>(), from);
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), codes)));
  }
  template <class D>
  static HWY_INLINE auto narrow(D /*d*/, hn::Vec<D> value) {
    const hn::RebindToUnsigned<D> du;
    const auto bits = hn::BitCast(du, value);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1));
    const auto rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, odd), hn::Set(du, 0x7FFF)));
    const auto codes =
        hn::IfThenElse(hn::RebindMask(du, hn::IsNaN(value)), hn::Set(du, 0x7FFF), rounded);
    return hn::DemoteTo(hn::Rebind<Stored, D>(), hn::BitCast(hn::RebindToSigned<D>(), codes));
  }
};

template <Op Kind, class V>
HWY_INLINE V combine(V a, V b) {
  constexpr bool is_float = hwy::IsFloat<hn::TFromV<V>>();
  if constexpr (Kind == Op::product) {
    return hn::Mul(a, b);
  } else if constexpr (Kind == Op::min && is_float) {
    return hn::IfThenElse(hn::Or(hn::Lt(b, a), hn::IsNaN(b)), b, a);
  } else if constexpr (Kind == Op::max && is_float) {
    return hn::IfThenElse(hn::Or(hn::Gt(b, a), hn::IsNaN(b)), b, a);
  } else if constexpr (Kind == Op::min) {
    return hn::Min(a, b);
  } else if constexpr (Kind == Op::max) {
    return hn::Max(a, b);
  } else if constexpr (Kind == Op::band) {
    return hn::And(a, b);
  } else if constexpr (Kind == Op::bor) {
    return hn::Or(a, b);
  } else if constexpr (Kind == Op::bxor) {
    return hn::Xor(a, b);
  } else {
    return hn::Add(a, b);
  }
}

struct Operands {
  Reduction reduction;
  Sources sources;
  Outputs outputs;
  std::size_t bytes;
};

/// Op::premul_sum stands for every sum with weights or a divisor.
template <class Format, Op Kind>
struct Fold {
  using Stored = typename Format::Stored;
  using Wide = typename Format::Wide;

  template <class D>
  static HWY_INLINE auto load(D d, const Operands& in, std::size_t source, std::size_t at) {
    const auto value = Format::load(d, reinterpret_cast<const Stored*>(in.sources[source] + at));
    if constexpr (Kind == Op::premul_sum) {
      const double* weights = in.reduction.weights;
      return hn::Mul(value, hn::Set(d, weights ? static_cast<Wide>(weights[source]) : 1));
    } else {
      return value;
    }
  }

  template <class D>
  static HWY_INLINE auto finish(D d, const Operands& in, hn::Vec<D> value) {
    if constexpr (Kind == Op::premul_sum) {
      value = hn::Div(value, hn::Set(d, static_cast<Wide>(in.reduction.divisor)));
    }
    return Format::narrow(d, value);
  }

  /// Two vectors at a time from `at` on; returns where it had to stop.
  template <class D>
  static HWY_INLINE std::size_t pairs(D d, const Operands in, std::size_t at) {
    const hn::Rebind<Stored, D> stored;
    const std::size_t width = hn::Lanes(d) * sizeof(Stored);
    for (; at + 2 * width <= in.bytes; at += 2 * width) {
      auto low = load(d, in, 0, at);
      auto high = load(d, in, 0, at + width);
      for (std::size_t source = 1; source < in.sources.size(); ++source) {
        low = combine<Kind>(low, load(d, in, source, at));
        high = combine<Kind>(high, load(d, in, source, at + width));
      }
      const auto first = finish(d, in, low);
      const auto second = finish(d, in, high);
      for (std::byte* output : in.outputs) {
        hn::StoreU(first, stored, reinterpret_cast<Stored*>(output + at));
        hn::StoreU(second, stored, reinterpret_cast<Stored*>(output + at + width));
      }
    }
    return at;
  }

  static HWY_NOINLINE bool run(const Operands& in) {
    const hn::CappedTag<Wide, 1> one;
    for (std::size_t at = pairs(hn::ScalableTag<Wide>(), in, 0); at < in.bytes;
         at += sizeof(Stored)) {
      auto value = load(one, in, 0, at);
      for (std::size_t source = 1; source < in.sources.size(); ++source) {
        value = combine<Kind>(value, load(one, in, source, at));
      }
      for (std::byte* output : in.outputs) {
        hn::StoreU(finish(one, in, value), hn::Rebind<Stored, decltype(one)>(),
                   reinterpret_cast<Stored*>(output + at));
      }
    }
    return true;
  }
};

// These return false for what they leave to the scalar code.

template <class Format>
bool fold_real(const Operands& in) {
  switch (in.reduction.op) {
    case Op::product:
      return info(in.reduction.dtype).kind == DTypeClass::real &&
             Fold<Format, Op::product>::run(in);
    case Op::min:
      return Fold<Format, Op::min>::run(in);
    case Op::max:
      return Fold<Format, Op::max>::run(in);
    default:
      return in.reduction.scales() ? Fold<Format, Op::premul_sum>::run(in)
                                   : Fold<Format, Op::sum>::run(in);
  }
}

template <class Format>
bool fold_half(const Operands& in) {
  if constexpr (converts_float16) return fold_real<Format>(in);
  return false;
}

template <class Integer>
bool fold_integer(const Operands& in) {
  using Wrapping = Plain<hwy::MakeUnsigned<Integer>>;
  switch (in.reduction.op) {
    case Op::product:
      if constexpr (sizeof(Integer) == 2 || sizeof(Integer) == 4) {
        return Fold<Wrapping, Op::product>::run(in);
      }
      return false;
    case Op::min:
      return Fold<Plain<Integer>, Op::min>::run(in);
    case Op::max:
      return Fold<Plain<Integer>, Op::max>::run(in);
    case Op::band:
      return Fold<Wrapping, Op::band>::run(in);
    case Op::bor:
      return Fold<Wrapping, Op::bor>::run(in);
    case Op::bxor:
      return Fold<Wrapping, Op::bxor>::run(in);
    default:
      return !in.reduction.scales() && Fold<Wrapping, Op::sum>::run(in);
  }
}

/// Any byte but 0 is true, and true is stored as 1.
struct Truth : Plain<std::uint8_t> {
  template <class D>
  static HWY_INLINE auto load(D d, const Stored* from) {
    return hn::Min(hn::LoadU(d, from), hn::Set(d, 1));
  }
};

bool fold_boolean(const Operands& in) {
  const Op op = in.reduction.op;
  if (op == Op::bxor) return Fold<Truth, Op::bxor>::run(in);
  const bool all = op == Op::product || op == Op::min || op == Op::band;
  return all ? Fold<Truth, Op::band>::run(in) : Fold<Truth, Op::bor>::run(in);
}

bool reduce_simd(const Reduction& reduction, Sources sources, Outputs outputs, std::size_t bytes) {
  const Operands in{reduction, sources, outputs, bytes};
  switch (reduction.dtype) {
    case DType::boolean:
      return fold_boolean(in);
    case DType::int8:
      return fold_integer<std::int8_t>(in);
    case DType::int16:
      return fold_integer<std::int16_t>(in);
    case DType::int32:
      return fold_integer<std::int32_t>(in);
    case DType::int64:
      return fold_integer<std::int64_t>(in);
    case DType::uint8:
      return fold_integer<std::uint8_t>(in);
    case DType::uint16:
      return fold_integer<std::uint16_t>(in);
    case DType::uint32:
      return fold_integer<std::uint32_t>(in);
    case DType::uint64:
      return fold_integer<std::uint64_t>(in);
    case DType::float16:
    case DType::complex32:
      return fold_half<Half>(in);
    case DType::bfloat16:
      return fold_real<Brain>(in);
    case DType::float32:
    case DType::complex64:
      return fold_real<Plain<float>>(in);
    case DType::float64:
    case DType::complex128:
      return fold_real<Plain<double>>(in);
    default:
      return false;
  }
}

}  // namespace
}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {

HWY_EXPORT(reduce_simd);

void reduce(const Reduction& reduction, Sources sources, Outputs outputs, std::size_t bytes) {
  const StandardArithmetic arithmetic;
  if (!HWY_DYNAMIC_DISPATCH(reduce_simd)(reduction, sources, outputs, bytes)) {
    reduce_scalar(reduction, sources, outputs, bytes);
  }
}

}  // namespace plait
#endif
