#pragma once

#include <cstdint>

#include "learn/processor.hpp"

namespace plait::learn::cpu {

constexpr std::int64_t divide_up(std::int64_t count, std::int64_t by) {
  return (count + by - 1) / by;
}

/// Element (i, j) lies `i * row_step + j * column_step` elements from `data`.
struct Operand {
  void* data = nullptr;
  std::int64_t row_step = 0;
  std::int64_t column_step = 1;
};

/// c = gate(a b + bias), or c += that, and then perhaps max(c, 0). `a` has any steps, and one of
/// b's is 1. In the others, the elements of a row are adjacent.
struct Product {
  DType dtype;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  Operand a;
  Operand b;
  Operand c;
  bool b_is_weights = false;   ///< Or their transpose: aligned, and padded with zeros.
  const void* bias = nullptr;  ///< One row, padded like weights.
  Gate::Kind gate = Gate::Kind::open;
  Operand gate_values{};
  bool add = false;
  bool relu = false;
};

/// A part of a product's result. Its first column is a multiple of `column_grain`.
struct Block {
  static constexpr std::int64_t row_grain = 48;
  static constexpr std::int64_t column_grain = 64;

  std::int64_t first_row;
  std::int64_t end_row;
  std::int64_t first_column;
  std::int64_t end_column;
};

/// An element's bits do not depend on the block that it is computed in.
void compute(const Product& product, const Block& block);

}  // namespace plait::learn::cpu
