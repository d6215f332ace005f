#include <array>
#include <complex>
#include <cstring>
#include <functional>

#include "core/reduce.hpp"
#include "core/small_float.hpp"

namespace plait {
namespace {

__extension__ using Int128 = __int128;

template <class Storage, class Accumulator = Storage>
struct Plain {
  using Stored = Storage;
  using Wide = Accumulator;
  static Wide widen(Stored value) { return static_cast<Wide>(value); }
  static Stored narrow(Wide value) { return static_cast<Stored>(value); }
};

struct Complex32 {
  using Stored = std::array<std::uint16_t, 2>;
  using Wide = std::complex<float>;
  static Wide widen(Stored value) { return {Float16::widen(value[0]), Float16::widen(value[1])}; }
  static Stored narrow(Wide value) {
    return {Float16::narrow(value.real()), Float16::narrow(value.imag())};
  }
};

struct Operands {
  const Reduction& reduction;
  Sources sources;
  Outputs outputs;
  std::size_t bytes;
};

constexpr auto unweighted = [](auto value, std::size_t /*source*/) { return value; };

template <class Format, class Combine, class Weigh = decltype(unweighted),
          class Finish = std::identity>
void fold(const Operands& operands, Combine combine, Weigh weigh = {}, Finish finish = {}) {
  typename Format::Stored stored;
  for (std::size_t at = 0; at < operands.bytes; at += sizeof stored) {
    const auto load = [&](std::size_t source) {
      std::memcpy(&stored, operands.sources[source] + at, sizeof stored);
      return weigh(Format::widen(stored), source);
    };
    typename Format::Wide result = load(0);
    for (std::size_t i = 1; i < operands.sources.size(); ++i) result = combine(result, load(i));
    stored = Format::narrow(finish(result));
    for (std::byte* output : operands.outputs) std::memcpy(output + at, &stored, sizeof stored);
  }
}

template <class Format>
void fold_real(const Operands& operands) {
  using Wide = typename Format::Wide;
  const Reduction& reduction = operands.reduction;
  switch (reduction.op) {
    case Op::product:
      return fold<Format>(operands, std::multiplies());
    case Op::min:
      return fold<Format>(operands, [](Wide a, Wide b) { return b < a || std::isnan(b) ? b : a; });
    case Op::max:
      return fold<Format>(operands, [](Wide a, Wide b) { return b > a || std::isnan(b) ? b : a; });
    default:
      return fold<Format>(
          operands, std::plus(),
          [&](Wide value, std::size_t i) {
            return reduction.weights ? value * static_cast<Wide>(reduction.weights[i]) : value;
          },
          [&](Wide sum) { return sum / static_cast<Wide>(reduction.divisor); });
  }
}

template <class Format, class Part>
void fold_complex(const Operands& operands) {
  if (operands.reduction.op != Op::product) return fold_real<Part>(operands);
  fold<Format>(operands, std::multiplies());
}

template <class Integer>
void fold_integer(const Operands& operands) {
  // Unsigned arithmetic wraps, as the integers of NumPy and PyTorch do.
  using Wrapping = Plain<Integer, std::uint64_t>;
  const Reduction& reduction = operands.reduction;
  switch (reduction.op) {
    case Op::product:
      return fold<Wrapping>(operands, std::multiplies());
    case Op::min:
      return fold<Plain<Integer>>(operands, std::ranges::min);
    case Op::max:
      return fold<Plain<Integer>>(operands, std::ranges::max);
    case Op::band:
      return fold<Wrapping>(operands, std::bit_and());
    case Op::bor:
      return fold<Wrapping>(operands, std::bit_or());
    case Op::bxor:
      return fold<Wrapping>(operands, std::bit_xor());
    default:
      break;
  }
  if (reduction.divisor != 1) {
    using Exact = std::conditional_t<sizeof(Integer) == 8, Int128, std::int64_t>;
    return fold<Plain<Integer, Exact>>(operands, std::plus(), unweighted,
                                       [&](Exact sum) { return sum / reduction.divisor; });
  }
  fold<Wrapping>(operands, std::plus(), [&](std::uint64_t value, std::size_t i) {
    const auto weight = reduction.weights ? static_cast<std::int64_t>(reduction.weights[i]) : 1;
    return value * static_cast<std::uint64_t>(weight);
  });
}

void fold_boolean(const Operands& operands) {
  const auto truth = [](std::uint8_t value, std::size_t /*source*/) { return value != 0; };
  switch (operands.reduction.op) {
    case Op::product:
    case Op::min:
    case Op::band:
      return fold<Plain<std::uint8_t>>(operands, std::logical_and(), truth);
    case Op::bxor:
      return fold<Plain<std::uint8_t>>(operands, std::not_equal_to(), truth);
    default:
      return fold<Plain<std::uint8_t>>(operands, std::logical_or(), truth);
  }
}

}  // namespace

void reduce_scalar(const Reduction& reduction, Sources sources, Outputs outputs,
                   std::size_t bytes) {
  const Operands operands{reduction, sources, outputs, bytes};
  switch (reduction.dtype) {
    case DType::boolean:
      return fold_boolean(operands);
    case DType::int8:
      return fold_integer<std::int8_t>(operands);
    case DType::int16:
      return fold_integer<std::int16_t>(operands);
    case DType::int32:
      return fold_integer<std::int32_t>(operands);
    case DType::int64:
      return fold_integer<std::int64_t>(operands);
    case DType::uint8:
      return fold_integer<std::uint8_t>(operands);
    case DType::uint16:
      return fold_integer<std::uint16_t>(operands);
    case DType::uint32:
      return fold_integer<std::uint32_t>(operands);
    case DType::uint64:
      return fold_integer<std::uint64_t>(operands);
    case DType::float16:
      return fold_real<Float16>(operands);
    case DType::bfloat16:
      return fold_real<BFloat16>(operands);
    case DType::float32:
      return fold_real<Plain<float>>(operands);
    case DType::float64:
      return fold_real<Plain<double>>(operands);
    case DType::complex32:
      return fold_complex<Complex32, Float16>(operands);
    case DType::complex64:
      return fold_complex<Plain<std::complex<float>>, Plain<float>>(operands);
    case DType::complex128:
      return fold_complex<Plain<std::complex<double>>, Plain<double>>(operands);
    case DType::float8_e4m3fn:
      return fold_real<Float8E4M3>(operands);
    case DType::float8_e4m3fnuz:
      return fold_real<Float8E4M3Fnuz>(operands);
    case DType::float8_e5m2:
      return fold_real<Float8E5M2>(operands);
    case DType::float8_e5m2fnuz:
      return fold_real<Float8E5M2Fnuz>(operands);
    case DType::opaque:
      return check_reducible(reduction.dtype, reduction.op);
  }
}

}  // namespace plait
