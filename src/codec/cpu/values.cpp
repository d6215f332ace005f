#include "codec/cpu/values.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/cpu/values.cpp"
#include <hwy/foreach_target.h>

#include "codec/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::codec::cpu::HWY_NAMESPACE {
namespace {

/// Scaling by a power of two rounds nothing, so a value with a code cannot miss unless that
/// overflows.
bool is_exact(const Grid& grid) {
  return binary_step(grid.step) == grid.step && grid.step <= 2 * grid.limit && grid.step < 0x1p100;
}

template <class E>
struct Kernels {
  using Bits = typename E::Bits;
  using Real = typename E::Real;
  using D = Tag<Real>;
  using Codes = hn::Rebind<std::int32_t, D>;
  using Halves = hn::Rebind<std::uint16_t, D>;

  static HWY_INLINE hn::Vec<D> load(const Bits* from) {
    if constexpr (E::type == DType::float16) {
      // Without hardware for it, infinities and NaN become numbers beyond float16's greatest.
      const hn::Rebind<hwy::float16_t, D> narrow;
      return hn::PromoteTo(D(), hn::LoadU(narrow, reinterpret_cast<const hwy::float16_t*>(from)));
    } else if constexpr (E::type == DType::bfloat16) {
      return hn::BitCast(D(), hn::ShiftLeft<16>(hn::PromoteTo(Codes(), hn::LoadU(Halves(), from))));
    } else {
      return hn::LoadU(D(), reinterpret_cast<const Real*>(from));
    }
  }

  static HWY_INLINE void store(hn::Vec<D> value, Bits* to) {
    if constexpr (E::type == DType::float16) {
      const hn::Rebind<hwy::float16_t, D> narrow;
      hn::StoreU(hn::DemoteTo(narrow, value), narrow, reinterpret_cast<hwy::float16_t*>(to));
    } else if constexpr (E::type == DType::bfloat16) {
      const auto bits = hn::BitCast(hn::RebindToUnsigned<D>(), value);
      hn::StoreU(hn::TruncateTo(Halves(), hn::ShiftRight<16>(bits)), Halves(), to);
    } else {
      hn::StoreU(value, D(), reinterpret_cast<Real*>(to));
    }
  }

  static HWY_INLINE hn::Vec<Codes> to_codes(hn::Vec<D> whole) {
    if constexpr (sizeof(Real) == 8) {
      return hn::DemoteTo(Codes(), whole);
    } else {
      return hn::ConvertTo(Codes(), whole);
    }
  }

  static HWY_INLINE hn::Vec<D> from_codes(hn::Vec<Codes> codes) {
    if constexpr (sizeof(Real) == 8) {
      return hn::PromoteTo(D(), codes);
    } else {
      return hn::ConvertTo(D(), codes);
    }
  }

  static Bits* row(const Rows& rows, int y, int z) {
    return reinterpret_cast<Bits*>(rows.first) + z * rows.plane_pitch + y * rows.row_pitch;
  }

  /// A grid's numbers in every lane.
  struct Quantizer {
    explicit Quantizer(const Grid& grid)
        : step(hn::Set(D(), static_cast<Real>(grid.step))),
          inverse(hn::Set(D(), static_cast<Real>(grid.inverse))),
          limit(hn::Set(D(), static_cast<Real>(grid.limit))),
          max_code(hn::Set(D(), static_cast<Real>(grid.max_code))),
          max_quick_code(hn::Min(max_code, hn::Set(D(), rounder / 4))) {}

    /// For the common group, in which all codes are small and none misses. Returns false on others.
    template <bool exact>
    HWY_INLINE bool try_quickly(const Bits* from, Word* codes) const {
      const D d;
      const hn::RebindToUnsigned<Codes> words;
      auto fine = hn::FirstN(d, group_values);
      PLAIT_UNROLL
      for (int i = 0; i < group_values; i += lanes(d)) {
        const auto value = load(from + i);
        const auto shifted = hn::Add(hn::Mul(value, inverse), hn::Set(d, rounder));
        const auto whole = hn::Sub(shifted, hn::Set(d, rounder));
        const auto bits = hn::BitCast(hn::RebindToUnsigned<D>(), shifted);
        if constexpr (sizeof(Real) == 8) {
          hn::Store(hn::TruncateTo(words, bits), words, codes + i);
        } else {
          hn::Store(hn::Sub(bits, hn::Set(words, std::bit_cast<Word>(rounder))), words, codes + i);
        }
        fine = hn::And(fine, hn::Lt(hn::Abs(whole), max_quick_code));
        if (exact) continue;
        fine = hn::And(fine, hn::Le(hn::Abs(hn::Sub(value, hn::Mul(whole, step))), limit));
      }
      return hn::AllTrue(d, fine);
    }

    /// Returns the misses.
    HWY_INLINE Word do_any(const Bits* from, Word* codes) const {
      const D d;
      Word hits = 0;
      for (int i = 0; i < group_values; i += lanes(d)) {
        const auto value = load(from + i);
        const auto scaled = hn::Mul(value, inverse);
        const auto whole = hn::Round(hn::IfThenElseZero(hn::Le(hn::Abs(scaled), max_code), scaled));
        hn::Store(to_codes(whole), Codes(), reinterpret_cast<std::int32_t*>(codes + i));
        const auto error = hn::Abs(hn::Sub(value, hn::Mul(whole, step)));
        hits |= bits_of_mask(d, hn::Le(error, limit)) << i;
      }
      return ~hits;
    }

    /// Adding this leaves the nearest whole number in the low bits of the sum.
    static constexpr Real rounder = sizeof(Real) == 8 ? 0x1.8p52 : 0x1.8p23;

    hn::Vec<D> step;
    hn::Vec<D> inverse;
    hn::Vec<D> limit;
    hn::Vec<D> max_code;
    hn::Vec<D> max_quick_code;
  };

  template <bool exact>
  static bool quantize(Rows rows, Tile tile, Box box, const Grid& grid, Word* codes, Word* misses) {
    const Quantizer quantizer(grid);
    Word any = 0;
    for (int z = 0; z < box.depth; ++z) {
      for (int y = 0; y < box.height; ++y) {
        const Bits* from = row(rows, y, z);
        int position = tile.position({0, y, z});
        // Short rows leave the hardware no time to notice them.
        for (const int x : {0, group_values / 2, group_values - 1}) {
          __builtin_prefetch(from + 4 * rows.row_pitch + x);
        }
        for (int x = 0; x < box.width; x += group_values, position += group_values) {
          const bool quick = quantizer.template try_quickly<exact>(from + x, codes + position);
          const Word missed = HWY_LIKELY(quick) ? 0 : quantizer.do_any(from + x, codes + position);
          misses[position >> group_bits] = missed;
          any |= missed;
        }
      }
    }
    return any != 0;
  }

  static void restore(const Word* codes, Word origin, double step, Tile tile, Box box, Rows rows) {
    const D d;
    const hn::RebindToUnsigned<Codes> words;
    const auto offset = hn::Set(words, origin);
    const auto factor = hn::Set(d, static_cast<Real>(step));
    for (int z = 0; z < box.depth; ++z) {
      for (int y = 0; y < box.height; ++y) {
        const Word* from = codes + tile.position({0, y, z});
        Bits* to = row(rows, y, z);
        for (int x = 0; x < box.width; x += group_values) {
          PLAIT_UNROLL
          for (int i = 0; i < group_values; i += lanes(d)) {
            const auto code = hn::BitCast(Codes(), hn::Add(hn::Load(words, from + x + i), offset));
            store(hn::Mul(from_codes(code), factor), to + x + i);
          }
        }
      }
    }
  }

  static ValueRange range(const Bits* values, std::int64_t count) {
    const D d;
    const auto greatest_finite = hn::Set(
        d, E::type == DType::float16 ? Real{greatest_float16} : std::numeric_limits<Real>::max());
    const auto above = hn::Set(d, std::numeric_limits<Real>::infinity());
    const auto below = hn::Neg(above);
    auto least = above;
    auto greatest = below;
    std::array<Bits, group_values> last;
    for (std::int64_t i = 0; i < count; i += lanes(d)) {
      const Bits* from = values + i;
      if (count - i < lanes(d)) {
        last.fill(*from);
        std::copy_n(from, count - i, last.data());
        from = last.data();
      }
      const auto value = load(from);
      const auto finite = hn::Le(hn::Abs(value), greatest_finite);
      least = hn::Min(least, hn::IfThenElse(finite, value, above));
      greatest = hn::Max(greatest, hn::IfThenElse(finite, value, below));
    }
    return {hn::GetLane(hn::MinOfLanes(d, least)), hn::GetLane(hn::MaxOfLanes(d, greatest))};
  }
};

}  // namespace

bool quantize(DType dtype, const Rows& rows, Tile tile, const Box& box, const Grid& grid,
              Word* codes, Word* misses) {
  return with_element(dtype, [&]<class E>(E) {
    // Only 16-bit types have an exact grid as a rule.
    if (sizeof(typename E::Bits) == 2 && is_exact(grid)) {
      return Kernels<E>::template quantize<true>(rows, tile, box, grid, codes, misses);
    }
    return Kernels<E>::template quantize<false>(rows, tile, box, grid, codes, misses);
  });
}

void restore(DType dtype, const Word* codes, Word origin, double step, Tile tile, const Box& box,
             const Rows& rows) {
  with_element(dtype,
               [&]<class E>(E) { Kernels<E>::restore(codes, origin, step, tile, box, rows); });
}

ValueRange finite_range(DType dtype, const std::byte* values, std::int64_t count) {
  return with_element(dtype, [&]<class E>(E) {
    return Kernels<E>::range(reinterpret_cast<const typename E::Bits*>(values), count);
  });
}

}  // namespace plait::codec::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::codec::cpu {

HWY_EXPORT(quantize);
HWY_EXPORT(restore);
HWY_EXPORT(finite_range);

bool quantize(DType dtype, const Rows& rows, Tile tile, const Box& box, const Grid& grid,
              Word* codes, Word* misses) {
  return HWY_DYNAMIC_DISPATCH(quantize)(dtype, rows, tile, box, grid, codes, misses);
}

void restore(DType dtype, const Word* codes, Word origin, double step, Tile tile, const Box& box,
             const Rows& rows) {
  HWY_DYNAMIC_DISPATCH(restore)(dtype, codes, origin, step, tile, box, rows);
}

ValueRange finite_range(DType dtype, const std::byte* values, std::int64_t count) {
  return HWY_DYNAMIC_DISPATCH(finite_range)(dtype, values, count);
}

}  // namespace plait::codec::cpu
#endif
