#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace plait {

/// What a narrow format does with its top codes.
enum class Specials : std::uint8_t {
  ieee,           ///< Infinities and NaNs.
  finite,         ///< "fn": no infinities, and all ones is NaN.
  unsigned_zero,  ///< "fnuz": no infinities, and the code of -0 is NaN.
};

/// A float of 8 or 16 bits. Narrowing rounds to nearest even; an overflow gives infinity, or NaN
/// where the format has none.
template <class Storage, int MantissaBits, int Bias, Specials Kind>
struct SmallFloat {
  using Stored = Storage;
  using Wide = float;

  static float widen(Stored code) {
    const unsigned magnitude = code & all_ones;
    if (Kind == Specials::unsigned_zero ? code == sign_bit : magnitude > largest + has_infinity) {
      return std::numeric_limits<float>::quiet_NaN();
    }
    const unsigned exponent = magnitude >> MantissaBits;
    const unsigned mantissa = (magnitude & (one - 1)) | (exponent != 0 ? one : 0);
    const float value = magnitude > largest
                            ? std::numeric_limits<float>::infinity()
                            : std::ldexp(static_cast<float>(mantissa),
                                         std::max<int>(static_cast<int>(exponent), 1) - scale);
    return (code & sign_bit) != 0 ? -value : value;
  }

  static Stored narrow(float value) {
    const unsigned sign = std::signbit(value) ? sign_bit : 0;
    const auto nan = static_cast<Stored>(Kind == Specials::unsigned_zero ? sign_bit : all_ones);
    if (std::isnan(value)) return nan;
    unsigned magnitude = largest + 1;
    if (std::isfinite(value)) {
      const int exponent = value == 0 ? 1 : std::max(std::ilogb(value) + Bias, 1);
      const float steps = std::nearbyint(std::ldexp(std::abs(value), scale - exponent));
      magnitude = static_cast<unsigned>(exponent - 1) * one + static_cast<unsigned>(steps);
    }
    if (magnitude > largest) return has_infinity ? static_cast<Stored>(sign | (largest + 1)) : nan;
    if (magnitude == 0 && Kind == Specials::unsigned_zero) return 0;
    return static_cast<Stored>(sign | magnitude);
  }

 private:
  static constexpr unsigned sign_bit = 1U << (8 * sizeof(Stored) - 1);
  static constexpr unsigned all_ones = sign_bit - 1;
  static constexpr unsigned one = 1U << MantissaBits;
  static constexpr int scale = Bias + MantissaBits;
  static constexpr bool has_infinity = Kind == Specials::ieee;
  static constexpr unsigned largest =
      all_ones - (has_infinity ? one : static_cast<unsigned>(Kind == Specials::finite));
};

using Float16 = SmallFloat<std::uint16_t, 10, 15, Specials::ieee>;
using BFloat16 = SmallFloat<std::uint16_t, 7, 127, Specials::ieee>;
using Float8E4M3 = SmallFloat<std::uint8_t, 3, 7, Specials::finite>;
using Float8E4M3Fnuz = SmallFloat<std::uint8_t, 3, 8, Specials::unsigned_zero>;
using Float8E5M2 = SmallFloat<std::uint8_t, 2, 15, Specials::ieee>;
using Float8E5M2Fnuz = SmallFloat<std::uint8_t, 2, 16, Specials::unsigned_zero>;

}  // namespace plait
