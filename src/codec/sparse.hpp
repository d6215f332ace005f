#pragma once

// Sparse groups: few residuals are not zero, and those are -1 or 1. They take less than a bit a
// value, which Rice codes cannot.

#include <array>
#include <cstdint>

#include "codec/format.hpp"

namespace plait::codec {

inline constexpr int group_quads = group_values / 4;
inline constexpr int pick_bits = 3;
inline constexpr int quad_ranks = 80;

/// A quad is four folded residuals from 0 to 2, and its number has them as digits in base 3.
struct QuadTables {
  std::array<std::uint8_t, quad_ranks + 1> rank_of_number{};
  std::array<Word, quad_ranks> digits_of_rank{};  ///< One to a byte.
};

constexpr QuadTables make_quad_tables() {
  QuadTables tables;
  int rank = 0;
  for (int wanted = 1; wanted <= 4; ++wanted) {
    for (int number = 1; number <= quad_ranks; ++number) {
      Word digits = 0;
      int not_zero = 0;
      for (int rest = number, shift = 0; rest != 0; rest /= 3, shift += 8) {
        digits |= rest % 3 << shift;
        not_zero += int{rest % 3 != 0};
      }
      if (not_zero != wanted) continue;
      tables.rank_of_number[number] = rank;
      tables.digits_of_rank[rank++] = digits;
    }
  }
  return tables;
}

PLAIT_KERNEL_TABLE QuadTables quad_tables = make_quad_tables();

struct SparseCode {
  Word flags;           ///< Which quads are not all zero.
  Word picks;           ///< The low bits of their ranks.
  std::uint64_t unary;  ///< The rest of their ranks: at most 52 bits.
  int quads;
  int unary_bits;
};

PLAIT_KERNEL_CODE SparseCode encode_sparse(const Word* folded) {
  SparseCode code{};
  PLAIT_UNROLL
  for (int quad = 0; quad < group_quads; ++quad, folded += 4) {
    const Word number = folded[0] + 3 * folded[1] + 9 * folded[2] + 27 * folded[3];
    // Without a branch, which a CPU could not predict. Number 0 has rank 0 and adds nothing.
    const int used = int{number != 0};
    const int rank = quad_tables.rank_of_number[number];
    code.flags |= used << quad;
    code.picks |= (rank & low_bits(pick_bits)) << (pick_bits * code.quads);
    code.quads += used;
    code.unary_bits += rank >> pick_bits;
    code.unary |= static_cast<std::uint64_t>(used) << code.unary_bits;
    code.unary_bits += used;
  }
  return code;
}

/// The digits of the quad with this unary number, whose pick is in the low bits of `picks`.
PLAIT_KERNEL_CODE Word sparse_digits(Word unary_number, Word picks) {
  const Word rank = unary_number << pick_bits | (picks & low_bits(pick_bits));
  return rank < quad_ranks ? quad_tables.digits_of_rank[rank] : 0;
}

}  // namespace plait::codec
