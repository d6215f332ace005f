#pragma once

// Bit planes of one group, transposed in the registers of one thread.

#include <array>

#include "codec/gpu/block.hpp"

namespace plait::codec::gpu {

using Octet = std::array<Word, 8>;

/// Transposes four 8 x 8 bit matrices: one in each byte of the words.
PLAIT_KERNEL_CODE void transpose_bits(Octet& words) {
  PLAIT_UNROLL
  for (int stage = 0; stage < 3; ++stage) {
    const int distance = 1 << stage;
    const Word kept = 0xFFFFFFFF / ((1 << distance) + 1);  // 0x55555555, 0x33333333, 0x0F0F0F0F
    PLAIT_UNROLL
    for (int i = 0; i < 8; ++i) {
      if ((i & distance) != 0) continue;
      const Word low = words[i];
      const Word high = words[i + distance];
      words[i] = select_bits(kept, low, high << distance);
      words[i + distance] = select_bits(kept, low >> distance, high);
    }
  }
}

PLAIT_KERNEL_CODE void store_planes(const Group& group, int planes, Word* out) {
  PLAIT_UNROLL
  for (int byte = 0; byte < 4; ++byte) {
    if (planes <= 8 * byte) break;
    const Word this_byte_of_both = 0x40 + 0x11 * byte;
    Octet words;
    PLAIT_UNROLL
    for (int i = 0; i < 8; ++i) {
      words[i] =
          permute_bytes(permute_bytes(group[i], group[i + 8], this_byte_of_both),
                        permute_bytes(group[i + 16], group[i + 24], this_byte_of_both), 0x5410);
    }
    transpose_bits(words);
    PLAIT_UNROLL
    for (int i = 0; i < 8; ++i) {
      if (8 * byte + i < planes) out[8 * byte + i] = words[i];
    }
  }
}

PLAIT_KERNEL_CODE void load_planes(const Word* in, int planes, Group& group) {
  PLAIT_UNROLL
  for (int byte = 0; byte < 4; ++byte) {
    if (byte > 0 && planes <= 8 * byte) break;
    Octet words;
    PLAIT_UNROLL
    for (int i = 0; i < 8; ++i) words[i] = 8 * byte + i < planes ? in[8 * byte + i] : 0;
    transpose_bits(words);
    PLAIT_UNROLL
    for (int i = 0; i < group_values; ++i) {
      const Word from_words = (4 + i / 8) << (4 * byte);
      const Word others_stay = 0x3210 & ~(0xF << (4 * byte));
      group[i] = permute_bytes(byte == 0 ? 0 : group[i], words[i % 8], others_stay | from_words);
    }
  }
}

}  // namespace plait::codec::gpu
