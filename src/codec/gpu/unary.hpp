#pragma once

// The bit section of a chunk at level small.

#include "codec/gpu/block.hpp"

namespace plait::codec::gpu {

/// The unary numbers of one group, the first in the lowest bits.
struct UnaryBits {
  Word low = 0;
  Word middle = 0;
  Word high = 0;
  static_assert(max_unary_bits == 3 * 32);

  PLAIT_KERNEL_CODE void push_front(Word number) {
    const int length = static_cast<int>(number) + 1;
    high = funnel_left(middle, high, length);
    middle = funnel_left(low, middle, length);
    low = funnel_left(0, low, length) | Word{1} << number;
  }

  PLAIT_KERNEL_CODE Word pop_front() {
    const int number = trailing_zeros(low);
    low = funnel_right(low, middle, number + 1);
    middle = funnel_right(middle, high, number + 1);
    high = funnel_right(high, 0, number + 1);
    return number;
  }
};

/// Adds bits to a section that started as zeros, while other threads do the same.
PLAIT_KERNEL_CODE void put_bits(Word* section, int first_bit, const UnaryBits& bits) {
  const Word words[] = {0, bits.low, bits.middle, bits.high, 0};
  PLAIT_UNROLL
  for (int i = 0; i < 4; ++i) {
    const Word word = funnel_left(words[i], words[i + 1], first_bit & 31);
    if (word != 0) shared_atomic_or(section + (first_bit >> 5) + i, word);
  }
}

/// Reads zeros beyond its end.
struct BitSection {
  const Word* words;
  int size;

  [[nodiscard]] PLAIT_KERNEL_CODE Word word_at(int bit) const {
    const int i = bit >> 5;
    return funnel_right(i < size ? words[i] : 0, i + 1 < size ? words[i + 1] : 0, bit & 31);
  }
  [[nodiscard]] PLAIT_KERNEL_CODE UnaryBits bits_at(int bit) const {
    return {word_at(bit), word_at(bit + 32), word_at(bit + 64)};
  }
};

/// The length of the shortest start of `bits` that has `ones` ones: at least one, at most all.
PLAIT_KERNEL_CODE int length_with_ones(const UnaryBits& bits, int ones) {
  const int in_low = count_ones(bits.low);
  const int in_two = in_low + count_ones(bits.middle);
  Word word = bits.low;
  int length = 1;
  if (ones > in_two) {
    word = bits.high;
    length += 64;
    ones -= in_two;
  } else if (ones > in_low) {
    word = bits.middle;
    length += 32;
    ones -= in_low;
  }
  PLAIT_UNROLL
  for (int half = 16; half > 0; half /= 2) {
    const int below = count_ones(word & low_bits(half));
    if (ones > below) {
      word >>= half;
      length += half;
      ones -= below;
    }
  }
  return length;
}

/// Finds the bit at which the unary number `wanted` starts, when number 0 starts at `first_bit`.
/// Each thread counts the ones in its share of the section, and then searches those counts. Returns
/// -1 to all threads unless the section has `total` numbers. Has barriers inside.
PLAIT_KERNEL_CODE int find_unary_number(Shared& shared, const BitSection& section, int first_bit,
                                        int wanted, int total) {
  const auto share = [&](int thread) { return first_bit + thread * max_unary_bits; };
  const UnaryBits own = section.bits_at(share(thread_index()));
  const Scan ones =
      block_scan(shared, count_ones(own.low) + count_ones(own.middle) + count_ones(own.high));
  shared.per_thread[0][thread_index()] = static_cast<Word>(ones.before);
  sync_block();
  if (static_cast<int>(ones.total) != total) return -1;
  if (wanted == 0) return first_bit;
  int holder = 0;
  PLAIT_UNROLL
  for (int step = block_threads / 2; step > 0; step /= 2) {
    if (static_cast<int>(shared.per_thread[0][holder + step]) < wanted) holder += step;
  }
  return share(holder) + length_with_ones(section.bits_at(share(holder)),
                                          wanted - static_cast<int>(shared.per_thread[0][holder]));
}

}  // namespace plait::codec::gpu
