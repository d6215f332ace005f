#pragma once

// The rules of docs/formats/codec.md that the CPU and the GPU share.

#include <cstdint>

#include "codec/bits.hpp"
#include "plait/codec/codec.hpp"

namespace plait::codec {

inline constexpr int tile_bits = 12;
inline constexpr int tile_values = 1 << tile_bits;
inline constexpr int group_bits = 5;
inline constexpr int group_values = 1 << group_bits;
inline constexpr int tile_groups = tile_values / group_values;

// Checksums

inline constexpr Word position_factor = 0x9E3779B1;
inline constexpr Word first_mix_factor = 0x85EBCA6B;
inline constexpr Word second_mix_factor = 0xC2B2AE35;

/// One to one, so a change within one word always changes a sum of mixed words.
constexpr Word mix(Word word) {
  word = (word ^ (word >> 16)) * first_mix_factor;
  word = (word ^ (word >> 13)) * second_mix_factor;
  return word ^ (word >> 16);
}

/// A checksum is a sum of these, so lanes and threads can add them in any order.
constexpr Word checksum_term(Word word, Word position) {
  return mix(word + (position + 1) * position_factor);
}

/// Ties a chunk to its header, its place and its descriptor.
constexpr Word checksum_start(Word header_checksum, std::int64_t chunk, Word descriptor) {
  return mix(mix(header_checksum + static_cast<Word>(chunk)) + descriptor);
}

// The index

inline constexpr int entry_end_bits = 40;

constexpr std::uint64_t index_entry(std::uint64_t end, Word descriptor) {
  return end | std::uint64_t{descriptor} << entry_end_bits;
}
constexpr std::uint64_t entry_end(std::uint64_t entry) {
  return entry & ((std::uint64_t{1} << entry_end_bits) - 1);
}
constexpr Word entry_descriptor(std::uint64_t entry) {
  return static_cast<Word>(entry >> entry_end_bits);
}

/// The descriptor of a chunk that holds its values as they are.
inline constexpr Word verbatim_descriptor = 1;

/// With its checksum. No chunk is longer.
constexpr int verbatim_words(int value_bytes) { return divide_up(value_bytes, 4) + 1; }

/// The axes along which a predictor takes differences.
inline constexpr int along_x = 1;
inline constexpr int along_y = 2;
inline constexpr int along_z = 4;
inline constexpr int predictor_count = 8;

/// How a lossy chunk that is not verbatim is coded.
struct Descriptor {
  int predictor = 0;
  bool binary_grid = false;
  bool has_origin = false;
  bool has_runs = false;
  int lowest_mode = 0;
  int mode_planes = 0;

  [[nodiscard]] constexpr Word pack() const {
    return predictor << 1 | int{binary_grid} << 4 | int{has_origin} << 5 | int{has_runs} << 6 |
           lowest_mode << 7 | mode_planes << 13;
  }

  static constexpr Descriptor unpack(Word bits) {
    return {.predictor = static_cast<int>(bits >> 1 & 7),
            .binary_grid = (bits >> 4 & 1) != 0,
            .has_origin = (bits >> 5 & 1) != 0,
            .has_runs = (bits >> 6 & 1) != 0,
            .lowest_mode = static_cast<int>(bits >> 7 & 63),
            .mode_planes = static_cast<int>(bits >> 13 & 7)};
  }

  /// The words at the chunk's end: the count of runs, the origin and the checksum.
  [[nodiscard]] constexpr int trailer_words() const { return int{has_runs} + int{has_origin} + 1; }
};

// Groups

/// At level fast a group's mode is its number of planes. These are the modes of level small.
inline constexpr int zero_mode = 0;
inline constexpr int sparse_mode = 1;
inline constexpr int first_rice_mode = 2;

inline constexpr int max_mode_planes = 6;
inline constexpr int max_unary_bits = 96;  ///< Of one group.
inline constexpr int max_groups_words =
    tile_groups / 32 * max_mode_planes + tile_values + tile_groups * max_unary_bits / 32;

constexpr int highest_mode(Level level) { return level == Level::fast ? 32 : first_rice_mode + 31; }

constexpr int planes_of(Level level, int mode) {
  if (level == Level::fast) return mode;
  return mode > first_rice_mode ? mode - first_rice_mode : 0;
}

/// From the greatest of a group's folded residuals and their sum modulo 2^32. The choice keeps each
/// unary number below 32 and their sum at most 64.
PLAIT_KERNEL_CODE int choose_small_mode(Word greatest, Word sum) {
  const int width = bit_width(greatest);
  const int for_sum = bit_width((sum - 1) >> 6 | 1) & -int{sum > 52};
  const int planes = for_sum > width - 5 ? for_sum : width - 5;
  // Sparse and zero groups have no planes. Without branches, loops over this become vectors.
  static_assert(zero_mode == 0 && sparse_mode == 1 && first_rice_mode == 2);
  const int mode = planes + int{sum > 0} + (int{greatest > 2} | int{sum > 20});
  const int wrapped = -int{width > 27};  // The sum may have.
  return (mode & ~wrapped) | ((first_rice_mode + width - 1) & wrapped);
}

// Prediction

/// How many groups the choice of a predictor looks at.
constexpr int sample_count(Level level) { return level == Level::fast ? 4 : 16; }

/// A residual costs the upper half of the float `|residual| + 1`, which grows like its logarithm.
inline constexpr int cost_shift = 16;

/// The least of these keys names the best predictor in its low bits.
constexpr Word predictor_key(Word cost, int predictor) {
  return cost * predictor_count + predictor;
}

/// The code that stands in for neighbours outside the tile. A small one is not worth its word.
constexpr Word origin_for(Word first_code) { return fold_sign(first_code) > 32 ? first_code : 0; }

// Misses

/// Rounding makes values miss a grid whose step is near their spacing. They cannot miss a grid
/// whose step is a power of two, which costs half a bit a value on average.
constexpr bool prefers_binary_grid(int near_misses, int count) { return near_misses * 128 > count; }

/// A run is a head and one value.
constexpr int run_words(int value_bytes) { return 1 + divide_up(value_bytes, 4); }
constexpr Word run_head(int position, int length) { return position | length << tile_bits; }
constexpr int run_position(Word head) { return static_cast<int>(head % tile_values); }
constexpr int run_length(Word head) { return static_cast<int>(head >> tile_bits); }

/// Calls `emit(lane, length, bits)` for each run of equal values among a group's misses.
template <class BitsAt, class Emit>
PLAIT_KERNEL_CODE void for_each_run(Word misses, BitsAt bits_at, Emit emit) {
  while (misses != 0) {
    const int first = trailing_zeros(misses);
    const auto bits = bits_at(first);
    int end = first + 1;
    while (end < group_values && (misses >> end & 1) != 0 && bits_at(end) == bits) ++end;
    emit(first, end - first, bits);
    misses &= ~low_bits(end);
  }
}

}  // namespace plait::codec
