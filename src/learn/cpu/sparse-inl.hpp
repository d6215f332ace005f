// The parts of a product that skips the zeros of `a`. ReLU leaves half or more of a layer's values
// at zero, and of their gradients too. Highway includes this once for each instruction set.

#if defined(PLAIT_LEARN_SPARSE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_LEARN_SPARSE_INL
#undef PLAIT_LEARN_SPARSE_INL
#else
#define PLAIT_LEARN_SPARSE_INL
#endif

#include <bit>

#include "learn/cpu/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::learn::cpu::HWY_NAMESPACE {

/// Each multiply-add loads its own vector of b, which pays only where a core loads as quickly as it
/// multiplies. That has been measured only on x86.
constexpr bool skips_zeros = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

/// Bit k says whether a row of `a` is not zero at depth k of a stage.
using Nonzeros = std::uint64_t;
constexpr std::int64_t stage_depth = 64;
constexpr int sparse_vectors = 8;

constexpr Nonzeros all_nonzero(std::int64_t depth) { return ~Nonzeros{0} >> (stage_depth - depth); }

/// A look at a few elements, which spares a dense matrix the count.
template <class T>
HWY_INLINE bool has_zeros(const Operand& a, std::int64_t rows, std::int64_t depth) {
  int zeros = 0;
  for (std::int64_t i = 0; i < 16; ++i) zeros += *at<T>(a, i * rows / 16, i * depth / 16) == 0;
  return zeros > 1;
}

/// For a stage of each of `rows`, whose elements are adjacent.
template <class T>
HWY_INLINE void find_along_rows(const T* a, std::int64_t step, std::int64_t rows,
                                std::int64_t depth, Nonzeros* found) {
  static_assert(lanes<T> <= 16);
  for (std::int64_t row = 0; row < rows; ++row, a += step) {
    Nonzeros zeros = 0;
    const auto look = [&](std::int64_t k, std::int64_t count) PLAIT_INLINED {
      std::uint8_t bits[8]{};
      hn::StoreMaskBits(Tag<T>(), hn::Eq(load(a + k, count), all<T>(0)), bits);
      zeros |= (Nonzeros{bits[0]} | Nonzeros{bits[1]} << 8) << k;
    };
    if (depth == stage_depth) {
      PLAIT_UNROLLED for (int k = 0; k < stage_depth; k += lanes<T>) look(k, lanes<T>);
    } else {
      for_each_vector<T>(depth, look);
    }
    found[row] = ~zeros & all_nonzero(depth);
  }
}

/// Likewise where the rows are adjacent: each lane gathers the bits of one.
template <class T>
HWY_INLINE void find_across_rows(const T* a, std::int64_t step, std::int64_t rows,
                                 std::int64_t depth, Nonzeros* found) {
  const hn::RebindToUnsigned<Tag<T>> du;
  constexpr std::int64_t lane_bits = 8 * sizeof(T);
  std::fill_n(found, rows, all_nonzero(depth));
  for_each_vector<T>(rows, [&](std::int64_t row, std::int64_t count) PLAIT_INLINED {
    for (std::int64_t first = 0; first < depth; first += lane_bits) {
      auto zeros = hn::Zero(du);
      for (std::int64_t k = std::min(depth, first + lane_bits); k-- > first;) {
        const auto is_zero = hn::Eq(load(a + k * step + row, count), all<T>(0));
        // A true lane is -1.
        zeros = hn::Sub(hn::Add(zeros, zeros), hn::BitCast(du, hn::VecFromMask(Tag<T>(), is_zero)));
      }
      HWY_ALIGN hwy::MakeUnsigned<T> bits[lanes<T>];
      hn::Store(zeros, du, bits);
      for (std::int64_t i = 0; i < count; ++i) found[row + i] ^= Nonzeros{bits[i]} << first;
    }
  });
}

/// Zero times anything else is NaN, which must not be skipped.
template <class T>
HWY_INLINE bool is_finite(const T* panel, std::int64_t depth) {
  Vector<T> sums[sparse_vectors];
  PLAIT_UNROLLED for (Vector<T>& sum : sums) sum = all<T>(0);
  for (; depth > 0; --depth) {
    PLAIT_UNROLLED for (Vector<T>& sum : sums) {
      sum = hn::MulAdd(load(panel), all<T>(0), sum);
      panel += lanes<T>;
    }
  }
  PLAIT_UNROLLED for (int v = 1; v < sparse_vectors; ++v) sums[0] = hn::Add(sums[0], sums[v]);
  return hn::AllTrue(Tag<T>(), hn::Eq(sums[0], all<T>(0)));
}

/// The depths from `first` on, for the columns of one packed panel of b.
template <class T>
struct Stage {
  std::int64_t first;
  std::int64_t column;
  const T* panel;
  const Nonzeros* nonzeros;  ///< For each row.
  Nonzeros forced;           ///< Depths that no row may skip.
  T* partial;                ///< Each row's sums, between stages.
};

/// Adds in the order of `outer_tile`, so both give the same bits.
template <class T>
HWY_NOINLINE void sparse_tiles(const Product& p, std::int64_t rows, const Stage<T> stage) {
  constexpr std::int64_t columns = sparse_vectors * lanes<T>;
  HWY_ALIGN static constexpr T no_bias[columns]{};
  const T* bias = p.bias != nullptr ? static_cast<const T*>(p.bias) + stage.column : no_bias;
  const bool is_last = stage.first + stage_depth >= p.depth;
  const Operand a = p.a;
  for (std::int64_t row = 0; row < rows; ++row) {
    T* partial = stage.partial + row * columns;
    const T* start = stage.first == 0 ? bias : partial;
    const T* left = at<T>(a, row, stage.first);
    PLAIT_UNROLLED for (int i = 0; i < columns * int{sizeof(T)}; i += line_bytes) {
      fetch(left + a.row_step, i);
      fetch(is_last ? at<T>(p.c, row, stage.column) : partial + columns, i);
    }
    Vector<T> sums[1][sparse_vectors];
    PLAIT_UNROLLED for (int v = 0; v < sparse_vectors; ++v) sums[0][v] = load(start + v * lanes<T>);
    Nonzeros rest = stage.nonzeros[row] | stage.forced;
    const auto add_next = [&]() PLAIT_INLINED {
      const std::int64_t k = hwy::Num0BitsBelowLS1Bit_Nonzero64(rest);
      rest &= rest - 1;
      const auto factor = hn::Set(Tag<T>(), left[k * a.column_step]);
      const T* right = stage.panel;
      advance(right, k * columns);
      PLAIT_UNROLLED for (int v = 0; v < sparse_vectors; ++v) {
        sums[0][v] = hn::MulAdd(factor, load(right + v * lanes<T>), sums[0][v]);
      }
    };
    for (int fours = std::popcount(rest) / 4; fours > 0; --fours) {
      PLAIT_UNROLLED for (int i = 0; i < 4; ++i) add_next();
    }
    while (rest != 0) add_next();  // NOLINT(bugprone-infinite-loop): it takes a bit from `rest`.
    if (is_last) {
      finish<T>(p, row, stage.column, lanes<T>, sums);
    } else {
      PLAIT_UNROLLED for (int v = 0; v < sparse_vectors; ++v) {
        store(sums[0][v], partial + v * lanes<T>);
      }
    }
  }
}

}  // namespace plait::learn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
