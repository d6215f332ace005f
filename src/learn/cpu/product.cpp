#include "learn/cpu/product.hpp"

#include <algorithm>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learn/cpu/product.cpp"
#include <hwy/foreach_target.h>

#include "learn/cpu/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::learn::cpu::HWY_NAMESPACE {
namespace {

template <class T>
class Multiplier {
 public:
  static void compute(const Product& p, const Block& block) {
    // For so few rows, summing lanes costs less than transposing b.
    if (p.b.column_step != 1 && p.rows * 8 <= p.depth + 8) return by_dot_products(p, block);
    for (Block part = block; part.first_row < block.end_row; part.first_row = part.end_row) {
      part.end_row = std::min(block.end_row, part.first_row + cached_rows);
      for (part.first_column = block.first_column; part.first_column < block.end_column;
           part.first_column = part.end_column) {
        part.end_column = std::min(block.end_column, part.first_column + cached_columns);
        by_panels(p, part);
      }
    }
  }

 private:
  static constexpr std::int64_t width = lanes<T>;
  static constexpr std::int64_t tile_columns = tile_vectors * width;

  /// A panel is a part of b that stays in the first cache while all rows pass by.
  static constexpr std::int64_t panel_depth = 128;
  static constexpr std::int64_t panel_size =
      panel_depth * std::max(tile_columns, 128 / std::int64_t{sizeof(T)});

  /// So much of the result stays in the second cache while the panels add to it.
  static constexpr std::int64_t cached_rows = 264;
  static constexpr std::int64_t cached_columns = 2048 / sizeof(T);

  static void by_panels(const Product& p, const Block& block) {
    HWY_ALIGN T packed[panel_size];
    const bool packs = needs_packing(p);
    Product slice = p;
    std::int64_t k = 0;
    do {
      slice.depth = std::min(panel_depth, p.depth - k);
      slice.a.data = at<T>(p.a, 0, k);
      slice.relu = p.relu && k + slice.depth == p.depth;
      if (k > 0) slice.addend = p.c;
      const std::int64_t most =
          panel_size / tile_columns / std::max<std::int64_t>(slice.depth, 1) * tile_columns;
      for (Block panel = block; panel.first_column < block.end_column;
           panel.first_column = panel.end_column) {
        panel.end_column = std::min(block.end_column, panel.first_column + most);
        const std::int64_t columns = panel.end_column - panel.first_column;
        const T* b = at<T>(p.b, k, panel.first_column);
        if (packs) {
          slice.b.row_step = (columns + width - 1) / width * width;
          (p.b.column_step == 1 ? pack_rows : pack_columns)(b, p.b, slice.depth, columns, packed,
                                                            slice.b.row_step);
        }
        run_panel(slice, packs ? packed : b, panel);
      }
      k += panel_depth;
    } while (k < p.depth);
  }

  static bool needs_packing(const Product& p) {
    if (p.b.column_step != 1) return true;
    if (p.b_is_weights) return false;
    if (p.columns % width != 0) return true;
    const bool is_aligned = p.b.row_step % width == 0 &&
                            reinterpret_cast<std::uintptr_t>(p.b.data) % sizeof(Vector<T>) == 0;
    const bool shares_cache_sets = p.b.row_step * sizeof(T) % 512 == 0;
    return p.rows > 2 * tile_rows && (!is_aligned || shares_cache_sets);
  }

  static void pack_rows(const T* from, const Operand& b, std::int64_t depth, std::int64_t columns,
                        T* to, std::int64_t stride) {
    const std::int64_t step = b.row_step;
    for (std::int64_t k = 0; k < depth; ++k, from += step, to += stride) {
      for_each_vector<T>(columns, [&](std::int64_t j, std::int64_t count)
                                      PLAIT_INLINED { store(load(from + j, count), to + j); });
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

  static void run_panel(const Product& p, const T* b, const Block& panel) {
    for (std::int64_t row = panel.first_row; row < panel.end_row;) {
      const std::int64_t left = panel.end_row - row;
      if (left >= tile_rows && left != 8) {
        row += run_rows<tile_rows>(p, b, row, panel);
      } else if (left >= 4) {
        row += run_rows<4>(p, b, row, panel);
      } else {
        row += run_rows<1>(p, b, row, panel);
      }
    }
  }

  template <int Rows>
  static HWY_INLINE int run_rows(const Product& p, const T* b, std::int64_t row,
                                 const Block& panel) {
    for (std::int64_t column = panel.first_column; column < panel.end_column;
         column += tile_columns, b += tile_columns) {
      run_tile<Rows, tile_vectors>(p, b, row, column,
                                   std::min(tile_columns, panel.end_column - column));
    }
    return Rows;
  }

  template <int Rows, int Vectors>
  static HWY_INLINE void run_tile(const Product& p, const T* b, std::int64_t row,
                                  std::int64_t column, std::int64_t columns) {
    const std::int64_t last = columns - (Vectors - 1) * width;
    if constexpr (Vectors > 1) {
      if (last <= 0) return run_tile<Rows, Vectors - 1>(p, b, row, column, columns);
    }
    outer_tile<T, Rows, Vectors>(p, b, row, column, last);
  }

  static void by_dot_products(const Product& p, const Block& block) {
    for (std::int64_t column = block.first_column; column < block.end_column; column += width) {
      const std::int64_t count = std::min(width, block.end_column - column);
      for (std::int64_t row = block.first_row; row < block.end_row; ++row) {
        Vector<T> sums[1][1] = {{dot_products(at<T>(p.a, row, 0), at<T>(p.b, 0, column),
                                              p.b.column_step, count, p.depth)}};
        finish<T>(p, row, column, count, sums);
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
