// The parts of a matrix product that fit the registers. Highway includes this once for each
// instruction set.

#if defined(PLAIT_LEARN_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_LEARN_TILES_INL
#undef PLAIT_LEARN_TILES_INL
#else
#define PLAIT_LEARN_TILES_INL
#endif

#include "learn/cpu/product.hpp"
#include "learn/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::learn::cpu::HWY_NAMESPACE {

constexpr bool has_32_registers = HWY_ARCH_X86 ? HWY_TARGET <= HWY_AVX3 : HWY_TARGET < HWY_EMU128;
constexpr int line_bytes = 64;
constexpr int tile_rows = 6;
constexpr int tile_vectors = has_32_registers ? 4 : 2;
constexpr int tile_bytes = tile_vectors * sizeof(Vector<double>);

template <class T>
HWY_INLINE T* at(const Operand& matrix, std::int64_t row, std::int64_t column) {
  return static_cast<T*>(matrix.data) + row * matrix.row_step + column * matrix.column_step;
}

/// Keeps the compiler from giving each row that a pointer visits a register of its own.
template <class T>
HWY_INLINE void advance(T*& pointer, std::int64_t step) {
  pointer += step;
  asm("" : "+r"(pointer));
}

/// Turns a tile of a b into the product's result. Its last vectors have `last` lanes.
template <class T, int Rows, int Vectors>
HWY_INLINE void finish(const Product& p, std::int64_t row, std::int64_t column, std::int64_t last,
                       Vector<T> (&sums)[Rows][Vectors]) {
  const auto with = [&](const Operand& matrix, const auto& visit) PLAIT_INLINED {
    const std::int64_t step = matrix.row_step;
    T* values = static_cast<T*>(matrix.data) + row * step + column;
    PLAIT_UNROLLED for (int r = 0; r < Rows; ++r) {
      PLAIT_UNROLLED for (int v = 0; v < Vectors; ++v) {
        visit(sums[r][v], values + v * lanes<T>, v + 1 < Vectors ? lanes<T> : last);
      }
      values += step;
    }
  };
  if (p.gate != Gate::Kind::open) {
    const bool is_factor = p.gate == Gate::Kind::factor;
    with(p.gate_values, [&](Vector<T>& sum, const T* from, std::int64_t count) PLAIT_INLINED {
      const auto value = load(from, count);
      sum = hn::Mul(sum, is_factor ? value : relu_slope(value));
    });
  }
  if (p.add) {
    with(p.c, [](Vector<T>& sum, const T* from, std::int64_t count)
                  PLAIT_INLINED { sum = hn::Add(sum, load(from, count)); });
  }
  if (p.relu) with(p.c, [](Vector<T>& sum, T*, std::int64_t) PLAIT_INLINED { sum = relu(sum); });
  with(p.c, [](Vector<T>& sum, T* to, std::int64_t count) PLAIT_INLINED { store(sum, to, count); });
}

/// A tile as a sum of outer products. `b` points at its columns, which are whole vectors. The
/// columns of b that lie `ahead` bytes on are fetched meanwhile.
template <class T, int Rows, int Vectors>
HWY_NOINLINE void outer_tile(const Product& p, const T* b, std::int64_t row, std::int64_t column,
                             std::int64_t last, std::int64_t ahead) {
  Vector<T> sums[Rows][Vectors];
  PLAIT_UNROLLED for (int v = 0; v < Vectors; ++v) {
    const auto* bias = static_cast<const T*>(p.bias);
    const auto first = bias != nullptr ? load(bias + column + v * lanes<T>) : all<T>(0);
    PLAIT_UNROLLED for (int r = 0; r < Rows; ++r) sums[r][v] = first;
  }
  constexpr int fetched = Rows > 1 && Vectors == tile_vectors ? tile_bytes : 0;
  const T* c = at<T>(p.c, row, column);
  PLAIT_UNROLLED for (int r = 0; r < Rows; ++r) {
    PLAIT_UNROLLED for (int i = 0; i < fetched; i += line_bytes) fetch(c, tile_bytes + i);
    c += p.c.row_step;
  }
  // One pointer reaches three rows, at no cost in an address of x86.
  const T* a[(Rows + 2) / 3];
  PLAIT_UNROLLED for (int r = 0; r < Rows; r += 3) a[r / 3] = at<T>(p.a, row + r, 0);
  std::int64_t a_row = p.a.row_step * sizeof(T);
  const std::int64_t a_step = p.a.column_step;
  const std::int64_t b_step = p.b.row_step;
  for (std::int64_t k = p.depth; k > 0; --k, b += b_step) {
    PLAIT_UNROLLED for (int i = 0; i < fetched; i += line_bytes) fetch(b, ahead + i);
    if constexpr (fetched == line_bytes) fetch<1>(b, 12 * b_step * std::int64_t{sizeof(T)});
    Vector<T> right[Vectors];
    PLAIT_UNROLLED for (int v = 0; v < Vectors; ++v) right[v] = load(b + v * lanes<T>);
    PLAIT_UNROLLED for (int r = 0; r < Rows; ++r) {
      asm("" : "+r"(a_row));  // Or each row's address is the last one's plus a step.
      const char* value = reinterpret_cast<const char*>(a[r / 3]) + r % 3 * a_row;
      const auto left = hn::Set(Tag<T>(), *reinterpret_cast<const T*>(value));
      PLAIT_UNROLLED for (int v = 0; v < Vectors; ++v) {
        sums[r][v] = hn::MulAdd(left, right[v], sums[r][v]);
      }
    }
    PLAIT_UNROLLED for (const T*& pointer : a) advance(pointer, a_step);
  }
  finish<T>(p, row, column, last, sums);
}

/// Of two vectors in a row, the first gets the even lanes and the second the odd ones.
template <class V>
HWY_INLINE void unzip([[maybe_unused]] V& first, [[maybe_unused]] V& second) {
#if HWY_TARGET != HWY_SCALAR
  const V even = hn::ConcatEven(hn::DFromV<V>(), second, first);
  second = hn::ConcatOdd(hn::DFromV<V>(), second, first);
  first = even;
#endif
}

template <class T>
HWY_INLINE void transpose(Vector<T> (&square)[lanes<T>]) {
#if HWY_TARGET == HWY_AVX2
  // It has no quick shuffle of two vectors that crosses their halves.
  const Tag<T> d;
  PLAIT_UNROLLED for (int apart = lanes<T> / 2; apart > 0; apart /= 2) {
    PLAIT_UNROLLED for (int i = 0; i < lanes<T>; ++i) {
      if ((i & apart) != 0) continue;
      const Vector<T> x = square[i];
      const Vector<T> y = square[i | apart];
      const bool halves = apart == lanes<T> / 2;
      square[i] = halves ? hn::ConcatLowerLower(d, y, x) : hn::InterleaveLower(d, x, y);
      square[i | apart] = halves ? hn::ConcatUpperUpper(d, y, x) : hn::InterleaveUpper(d, x, y);
    }
  }
#else
  PLAIT_UNROLLED for (int apart = 1; apart < lanes<T>; apart *= 2) {
    PLAIT_UNROLLED for (int i = 0; i < lanes<T>; ++i) {
      if ((i & apart) == 0) unzip(square[i], square[i | apart]);
    }
  }
#endif
}

/// Lane j is the dot product of `one` with the j-th of `count` rows that lie `step` apart. With
/// `Padded`, zeros follow those rows.
template <bool Padded, class T>
HWY_INLINE Vector<T> dot_products(const T* one, const T* many, std::int64_t step,
                                  std::int64_t count, std::int64_t depth) {
  Vector<T> sums[lanes<T>];
  PLAIT_UNROLLED for (int j = 0; j < lanes<T>; ++j) sums[j] = all<T>(0);
  for_each_vector<T>(depth, [&](std::int64_t k, std::int64_t length) PLAIT_INLINED {
    const auto left = load(one + k, length);
    const T* right = many + k;
    PLAIT_UNROLLED for (int j = 0; j < lanes<T>; ++j) {
      if (j < count) sums[j] = hn::MulAdd(left, load(right, Padded ? lanes<T> : length), sums[j]);
      advance(right, step);
    }
  });
  PLAIT_UNROLLED for (int apart = 1; apart < lanes<T>; apart *= 2) {
    PLAIT_UNROLLED for (int j = 0; j < lanes<T>; j += 2 * apart) {
      unzip(sums[j], sums[j + apart]);
      sums[j] = hn::Add(sums[j], sums[j + apart]);
    }
  }
  return sums[0];
}

}  // namespace plait::learn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
