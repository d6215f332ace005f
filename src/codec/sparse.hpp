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

/// What a quad adds to its group's code: nothing if it is all zero.
struct alignas(8) QuadCode {
  std::uint8_t used;
  std::uint8_t pick;
  std::uint8_t pick_length;
  std::uint8_t unary_length;
  Word unary;
};

/// A quad is four folded residuals from 0 to 2, and its number has them as digits in base 3.
struct QuadTables {
  std::array<QuadCode, quad_ranks + 1> code_of_number{};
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
      tables.code_of_number[number] = {
          .used = 1,
          .pick = static_cast<std::uint8_t>(rank & low_bits(pick_bits)),
          .pick_length = pick_bits,
          .unary_length = static_cast<std::uint8_t>((rank >> pick_bits) + 1),
          .unary = Word{1} << (rank >> pick_bits)};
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

/// Each quad has its digits one to a byte. The last comes first, so that codes only shift in.
PLAIT_KERNEL_CODE SparseCode encode_sparse(const std::array<Word, group_quads>& quads) {
  SparseCode code{};
  PLAIT_UNROLL
  for (int quad = group_quads - 1; quad >= 0; --quad) {
    // The product has the quad's number in its top byte. No branch: a CPU could not predict it.
    const QuadCode& part = quad_tables.code_of_number[quads[quad] * 0x0103091B >> 24];
    code.flags = 2 * code.flags + part.used;
    code.picks = code.picks << part.pick_length | part.pick;
    code.unary = code.unary << part.unary_length | part.unary;
    code.unary_bits += part.unary_length;
  }
  code.quads = count_ones(code.flags);
  return code;
}

/// The digits of the quad with this unary number, whose pick is in the low bits of `picks`.
PLAIT_KERNEL_CODE Word sparse_digits(Word unary_number, Word picks) {
  const Word rank = unary_number << pick_bits | (picks & low_bits(pick_bits));
  return rank < quad_ranks ? quad_tables.digits_of_rank[rank] : 0;
}

}  // namespace plait::codec
