#include "learn/cpu/product.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learn/cpu/product.cpp"
#include <hwy/foreach_target.h>

#include "learn/cpu/sparse-inl.hpp"
#include "learn/cpu/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::learn::cpu::HWY_NAMESPACE {
namespace {

/// The depth is taken in slices. A panel is a part of b's slice that stays in the first cache while
/// the rows of a band pass by, and the band's slice of a stays in the second.
constexpr std::int64_t slice_depth = tile_bytes > line_bytes ? 128 : 256;
constexpr std::int64_t panel_bytes = slice_depth * std::max(tile_bytes, line_bytes);
constexpr std::int64_t band_rows = 264;

/// With fewer rows or zeros than these, skipping the zeros costs more than it saves.
constexpr std::int64_t least_sparse_rows = 48;
constexpr std::int64_t most_percent_nonzero = has_32_registers ? 52 : 60;

constexpr std::int64_t round_up(std::int64_t count, std::int64_t by) {
  return divide_up(count, by) * by;
}

using Memory = std::unique_ptr<void, decltype([](void* start) { std::free(start); })>;

template <class T>
class Multiplier {
 public:
  static void compute(const Product& p, const Block& block) {
    // For so few rows, summing lanes costs less than transposing b.
    if (p.b.column_step != 1 && p.rows * 8 <= std::min<std::int64_t>(p.depth, 32) + 8) {
      return by_dot_products(p, block);
    }
    // Few columns would leave most lanes empty.
    const bool is_narrow = p.columns < 16 && p.columns % width != 0 && p.depth >= 16;
    if (is_narrow && !p.b_is_weights && p.rows > p.columns) return transposed(p, block);
    if (is_narrow && p.columns <= 2 && p.a.column_step == 1) return by_slices(p, block, by_columns);
    by_bands(p, block);
  }

 private:
  static constexpr std::int64_t width = lanes<T>;
  static constexpr std::int64_t size = sizeof(T);
  static constexpr std::int64_t tile_columns = tile_vectors * width;
  static constexpr std::int64_t sparse_columns = sparse_vectors * width;

  /// A tile of one row or one vector needs so many sums to hide the latency of an addition.
  static constexpr int least_sums = 8;

  static void by_bands(const Product& p, const Block& block) {
    std::int64_t rows = block.end_row - block.first_row;
    if (rows > band_rows) rows = round_up(divide_up(rows, divide_up(rows, band_rows)), tile_rows);
    for (Block band = block; band.first_row < block.end_row; band.first_row = band.end_row) {
      band.end_row = std::min(block.end_row, band.first_row + rows);
      by_slices(p, band, by_nonzeros_or_panels);
    }
  }

  static void by_slices(const Product& p, const Block& block, void (*run)(Product, Block)) {
    for (std::int64_t k = 0; k == 0 || k < p.depth; k += slice_depth) {
      // The slice starts at the block's first row.
      Product slice = p;
      slice.depth = std::min(slice_depth, p.depth - k);
      slice.a.data = at<T>(p.a, block.first_row, k);
      slice.b.data = at<T>(p.b, k, 0);
      slice.c.data = at<T>(p.c, block.first_row, 0);
      slice.gate_values.data = at<T>(p.gate_values, block.first_row, 0);
      slice.relu = p.relu && k + slice.depth == p.depth;
      slice.add = p.add || k > 0;
      if (k > 0) slice.bias = nullptr;
      run(slice, {0, block.end_row - block.first_row, block.first_column, block.end_column});
    }
  }

  static void by_nonzeros_or_panels(Product p, Block band) {
    if constexpr (skips_zeros) {
      if (band.end_row >= least_sparse_rows && p.depth >= stage_depth / 2 &&
          band.end_column - band.first_column >= sparse_columns &&
          has_zeros<T>(p.a, band.end_row, p.depth)) {
        band.first_column = by_nonzeros(p, band);
      }
    }
    if (band.first_column < band.end_column) by_panels(p, band);
  }

  /// Computes the whole panels if enough of `a` is zero. Returns the first column that is left.
  static HWY_NOINLINE std::int64_t by_nonzeros(const Product& p, const Block& band) {
    const std::int64_t rows = band.end_row;
    Nonzeros nonzeros[slice_depth / stage_depth][band_rows];
    std::int64_t count = 0;
    for (std::int64_t k = 0; k < p.depth; k += stage_depth) {
      Nonzeros* found = nonzeros[k / stage_depth];
      const std::int64_t depth = std::min(stage_depth, p.depth - k);
      p.a.column_step == 1
          ? find_along_rows(at<T>(p.a, 0, k), p.a.row_step, rows, depth, found)
          : find_across_rows(at<T>(p.a, 0, k), p.a.column_step, rows, depth, found);
      for (std::int64_t row = 0; row < rows; ++row) count += std::popcount(found[row]);
    }
    std::int64_t column = band.first_column;
    if (100 * count > most_percent_nonzero * rows * p.depth) return column;

    HWY_ALIGN T panel[stage_depth * sparse_columns];
    HWY_ALIGN T partial[band_rows * sparse_columns];
    const auto pack = p.b.column_step == 1 ? pack_rows : pack_columns;
    for (; column + sparse_columns <= band.end_column; column += sparse_columns) {
      for (std::int64_t k = 0; k < p.depth; k += stage_depth) {
        const std::int64_t depth = std::min(stage_depth, p.depth - k);
        pack(at<T>(p.b, k, column), p.b, depth, sparse_columns, panel, sparse_columns);
        const Nonzeros forced = is_finite(panel, depth) ? 0 : all_nonzero(depth);
        sparse_tiles<T>(p, rows, {k, column, panel, nonzeros[k / stage_depth], forced, partial});
      }
    }
    return column;
  }

  static void by_panels(Product p, Block band) {
    HWY_ALIGN T packed[panel_bytes / size];
    const Memory copy_of_a = spread_a(p, band.end_row);
    const Operand b = p.b;
    const bool packs_all = gains_by_packing(p);
    // Only weights may be read beyond their last column.
    const std::int64_t readable = p.b_is_weights ? p.columns : p.columns / width * width;
    const std::int64_t fitting =
        panel_bytes / size / std::max<std::int64_t>(p.depth, 1) / tile_columns * tile_columns;
    const std::int64_t most = std::max(fitting, p.rows < 4 && !packs_all ? least_sums * width : 0);
    for (Block panel = band; panel.first_column < band.end_column;
         panel.first_column = panel.end_column) {
      const bool packs = packs_all || panel.first_column == readable;
      panel.end_column =
          std::min({band.end_column, panel.first_column + most, packs ? p.columns : readable});
      const std::int64_t columns = panel.end_column - panel.first_column;
      const T* from = at<T>(b, 0, panel.first_column);
      p.b.row_step = packs ? round_up(columns, width) : b.row_step;
      if (packs) {
        (b.column_step == 1 ? pack_rows : pack_columns)(from, b, p.depth, columns, packed,
                                                        p.b.row_step);
      }
      run_panel(p, packs ? packed : from, panel, packs ? 0 : columns * size);
    }
  }

  /// Copies `a` if its rows or columns would push each other out of the caches.
  static Memory spread_a(Product& p, std::int64_t rows) {
    const bool by_rows = p.a.column_step == 1;
    const std::int64_t step = by_rows ? p.a.row_step : p.a.column_step;
    if (rows < tile_rows || p.columns < 128 || p.depth == 0 || step * size % 2048 != 0) return {};
    const std::int64_t runs = by_rows ? rows : p.depth;
    const std::int64_t length = by_rows ? p.depth : rows;
    const std::int64_t stride = (divide_up(length * size, line_bytes) | 1) * line_bytes / size;
    Memory copy(std::aligned_alloc(line_bytes, runs * stride * size));
    if (!copy) return {};
    pack_rows(at<T>(p.a, 0, 0), {nullptr, step}, runs, length, static_cast<T*>(copy.get()), stride);
    p.a = by_rows ? Operand{copy.get(), stride, 1} : Operand{copy.get(), 1, stride};
    return copy;
  }

  static bool gains_by_packing(const Product& p) {
    if (p.b.column_step != 1) return true;
    if (p.rows <= 2 * tile_rows) return false;
    if (!p.b_is_weights && p.columns % width != 0) return true;
    const bool is_aligned = p.b.row_step % width == 0 &&
                            reinterpret_cast<std::uintptr_t>(p.b.data) % sizeof(Vector<T>) == 0;
    const bool shares_cache_sets = p.b.row_step * size % 512 == 0;
    const bool is_scattered = p.b.row_step * p.depth * size > 2 * panel_bytes;
    return !is_aligned || (is_scattered && (shares_cache_sets || p.rows > 8 * tile_rows));
  }

  static void pack_rows(const T* from, const Operand& b, std::int64_t depth, std::int64_t columns,
                        T* to, std::int64_t stride) {
    const std::int64_t step = b.row_step;
    for (std::int64_t k = 0; k < depth; ++k, from += step, to += stride) {
      for_each_vector<T>(columns, [&](std::int64_t j, std::int64_t count) PLAIT_INLINED {
        fetch(from + j, columns * size);
        store(load(from + j, count), to + j);
      });
    }
  }

  /// Only weights are transposed, so whole vectors can be read.
  static void pack_columns(const T* from, const Operand& b, std::int64_t depth,
                           std::int64_t columns, T* to, std::int64_t stride) {
    const std::int64_t step = b.column_step;
    for (std::int64_t j = 0; j < columns; j += width) {
      for (std::int64_t k = 0; k < depth; k += width) {
        Vector<T> square[width];
        const T* source = from + j * step + k;
        PLAIT_UNROLLED for (int i = 0; i < width; ++i) {
          square[i] = j + i < columns ? load(source) : all<T>(0);
          fetch(source, columns * step * size);
          advance(source, step);
        }
        transpose<T>(square);
        T* target = to + k * stride + j;
        PLAIT_UNROLLED for (int i = 0; i < width; ++i) {
          if (k + i < depth) store(square[i], target);
          advance(target, stride);
        }
      }
    }
  }

  static void run_panel(const Product& p, const T* b, const Block& panel, std::int64_t ahead) {
    const bool is_one_vector = panel.end_column - panel.first_column <= width;
    for (std::int64_t row = panel.first_row; row < panel.end_row;) {
      const std::int64_t left = panel.end_row - row;
      if (is_one_vector && left >= least_sums) {
        row += run_rows<least_sums, 1>(p, b, row, panel, ahead);
      } else if (left >= tile_rows && left != 8 && left != 9) {
        row += run_rows<tile_rows, tile_vectors>(p, b, row, panel, ahead);
      } else if (left >= 4) {
        row += run_rows<4, tile_vectors>(p, b, row, panel, ahead);
      } else {
        row += run_rows<1, least_sums>(p, b, row, panel, ahead);
      }
    }
  }

  template <int Rows, int Vectors>
  static HWY_INLINE int run_rows(const Product& p, const T* b, std::int64_t row, const Block& panel,
                                 std::int64_t ahead) {
    for (std::int64_t column = panel.first_column; column < panel.end_column;) {
      column += run_tile<Rows, Vectors>(p, b + (column - panel.first_column), row, column,
                                        panel.end_column - column, ahead);
    }
    return Rows;
  }

  /// Runs the widest tile that `columns` reach into, and returns its width.
  template <int Rows, int Vectors>
  static HWY_INLINE std::int64_t run_tile(const Product& p, const T* b, std::int64_t row,
                                          std::int64_t column, std::int64_t columns,
                                          std::int64_t ahead) {
    const std::int64_t last = std::min(width, columns - (Vectors - 1) * width);
    if constexpr (Vectors > 1) {
      constexpr int fewer = Rows == 1 ? Vectors / 2 : Vectors - 1;
      if (last <= 0) return run_tile<Rows, fewer>(p, b, row, column, columns, ahead);
    }
    outer_tile<T, Rows, Vectors>(p, b, row, column, last, ahead);
    return Vectors * width;
  }

  /// Lanes run along the depth, and a vector of results along a row.
  static void by_dot_products(const Product& p, const Block& block) {
    for (std::int64_t column = block.first_column; column < block.end_column; column += width) {
      const std::int64_t count = std::min(width, block.end_column - column);
      for (std::int64_t row = block.first_row; row < block.end_row; ++row) {
        Vector<T> sums[1][1] = {{dot_products<true>(at<T>(p.a, row, 0), at<T>(p.b, 0, column),
                                                    p.b.column_step, count, p.depth)}};
        finish<T>(p, row, column, count, sums);
      }
    }
  }

  /// Lanes run along the depth, and a vector of results down a column.
  static void by_columns(Product p, Block block) {
    HWY_ALIGN T factors[slice_depth];
    HWY_ALIGN T results[width];
    for (std::int64_t column = 0; column < p.columns; ++column) {
      for (std::int64_t k = 0; k < p.depth; ++k) factors[k] = *at<T>(p.b, k, column);
      const T bias = p.bias != nullptr ? static_cast<const T*>(p.bias)[column] : 0;
      for (std::int64_t row = 0; row < block.end_row; row += width) {
        const std::int64_t count = std::min(width, block.end_row - row);
        store(dot_products<false>(factors, at<T>(p.a, row, 0), p.a.row_step, count, p.depth),
              results);
        for (std::int64_t i = 0; i < count; ++i) {
          Vector<T> sums[1][1] = {{hn::Set(Tag<T>(), results[i] + bias)}};
          finish<T>(p, row + i, column, 1, sums);
        }
      }
    }
  }

  /// A weight gradient as (bᵀ aᵀ)ᵀ.
  static void transposed(const Product& p, const Block& block) {
    constexpr std::int64_t most = 64;
    HWY_ALIGN T turned[16 * most];
    for (std::int64_t first = block.first_row; first < block.end_row; first += most) {
      const std::int64_t rows = std::min(most, block.end_row - first);
      by_bands({.dtype = p.dtype,
                .rows = p.columns,
                .columns = rows,
                .depth = p.depth,
                .a = {p.b.data, 1, p.b.row_step},
                .b = {at<T>(p.a, first, 0), p.a.column_step},
                .c = {turned, most}},
               {0, p.columns, 0, rows});
      for (std::int64_t j = 0; j < p.columns; ++j) {
        for (std::int64_t i = 0; i < rows; ++i) *at<T>(p.c, first + i, j) = turned[j * most + i];
      }
    }
  }
};

void compute(const Product& product, const Block& block) {
  if (product.dtype == DType::float32) return Multiplier<float>::compute(product, block);
  Multiplier<double>::compute(product, block);
}

}  // namespace
}  // namespace plait::learn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::learn::cpu {

HWY_EXPORT(compute);

void compute(const Product& product, const Block& block) {
  HWY_DYNAMIC_DISPATCH(compute)(product, block);
}

}  // namespace plait::learn::cpu
#endif
