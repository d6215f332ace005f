#pragma once

// Where the parts of a chunk lie, and the checks that every decoder makes before it trusts them.

#include <cstdint>

#include "codec/field.hpp"
#include "codec/sparse.hpp"

namespace plait::codec {

/// The words of the chunk that starts at `start` and has this entry, or 0 if that cannot be right.
constexpr int chunk_size(std::uint64_t start, std::uint64_t entry, std::uint64_t words_of_all,
                         int most_words) {
  const std::uint64_t end = entry_end(entry);
  const bool valid =
      start < end && end <= words_of_all && end - start <= static_cast<Word>(most_words);
  return valid ? static_cast<int>(end - start) : 0;
}

constexpr int mode_words(int groups, int mode_planes) {
  return divide_up(groups, 32) * mode_planes;
}

/// The bit of the bit section that follows the flags of `sparse_groups` and the picks of `quads`.
constexpr int unary_start(int sparse_groups, int quads) {
  return group_quads * sparse_groups + pick_bits * quads;
}

inline constexpr int max_section_words = tile_groups * max_unary_bits / 32;

constexpr bool is_valid_section(Level level, int words) {
  return words >= 0 && words <= (level == Level::fast ? 0 : max_section_words);
}

constexpr bool is_valid_run(Tile tile, const Box& box, Word head) {
  const int length = run_length(head);
  return length > 0 && length <= group_values && length <= box.room(tile.point(run_position(head)));
}

/// Of a lossy chunk that is not verbatim.
struct ChunkParts {
  Descriptor descriptor;
  bool valid = false;
  int modes_words = 0;
  int groups_words = 0;  ///< The modes, the planes and the bit section. The runs follow.
  int runs = 0;
  Word origin = 0;

  static constexpr ChunkParts find(Word descriptor_bits, const Word* words, int size, int run_size,
                                   int groups) {
    ChunkParts parts{Descriptor::unpack(descriptor_bits)};
    const Descriptor& descriptor = parts.descriptor;
    const int trailer = size - descriptor.trailer_words();
    if (descriptor.pack() != descriptor_bits || descriptor.mode_planes > max_mode_planes ||
        trailer < 0) {
      return parts;
    }
    const Word runs = descriptor.has_runs ? words[trailer] : 0;
    if (runs > tile_values) return parts;
    parts.runs = static_cast<int>(runs);
    parts.origin = descriptor.has_origin ? words[size - 2] : 0;
    parts.modes_words = mode_words(groups, descriptor.mode_planes);
    parts.groups_words = trailer - parts.runs * run_size;
    parts.valid = parts.groups_words >= parts.modes_words && parts.groups_words <= max_groups_words;
    return parts;
  }
};

}  // namespace plait::codec
