#pragma once

// The scalar side of a chunk's bit section.

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "codec/chunk_parts.hpp"

namespace plait::codec::cpu {

/// Overwrites up to eight bytes beyond the last bit, with zeros.
class BitWriter {
 public:
  static constexpr int most_bits = 56;

  explicit BitWriter(Word* section)
      : start_(reinterpret_cast<std::uint8_t*>(section)), next_(start_) {}

  [[gnu::always_inline]] void put(std::uint64_t bits, unsigned count) {
    pending_ |= bits << used_;
    used_ += count;
    std::memcpy(next_, &pending_, sizeof pending_);
    next_ += used_ / 8;
    pending_ >>= used_ & ~7U;
    used_ %= 8;
  }

  /// Pads the last word with zeros, and returns the number of words.
  int finish() {
    put(0, 0);
    return divide_up(static_cast<int>(8 * (next_ - start_) + used_), 32);
  }

 private:
  std::uint8_t* start_;
  std::uint8_t* next_;
  std::uint64_t pending_ = 0;
  unsigned used_ = 0;
};

/// At least 25 bits from `bit` on.
inline Word bits_at(const Word* section, int bit) {
  Word word = 0;
  std::memcpy(&word, reinterpret_cast<const std::uint8_t*>(section) + bit / 8, sizeof word);
  return word >> bit % 8;
}

/// For each byte of a word, the numbers of the bits that each of its values sets, one to a byte.
inline constexpr auto ones_of_byte = [] {
  std::array<std::array<std::uint64_t, 256>, 4> table{};
  for (int place = 0; place < 4; ++place) {
    for (int byte = 0; byte < 256; ++byte) {
      std::uint64_t& ones = table[place][byte];
      for (int bit = 7; bit >= 0; --bit) {
        if ((byte >> bit & 1) != 0) ones = ones << 8 | (8 * place + bit);
      }
    }
  }
  return table;
}();

/// Where each unary number ends, modulo 32. The difference of two neighbours gives a number back,
/// and unlike the numbers the ends can be listed a byte of the section at a time.
class UnaryEnds {
 public:
  /// Returns how many numbers there are from `first_bit` to the end of the section.
  [[gnu::always_inline]] int find(const Word* section, int words, int first_bit) {
    ends_[0] = static_cast<std::uint8_t>(first_bit - 1);
    std::uint8_t* next = &ends_[1];
    Word mask = ~low_bits(first_bit % 32);
    for (int i = first_bit / 32; i < words; ++i, mask = ~Word{0}) {
      const Word word = section[i] & mask;
      PLAIT_UNROLL
      for (int place = 0; place < 4; ++place) {
        const Word byte = word >> (8 * place) & 0xFF;
        std::memcpy(next, &ones_of_byte[place][byte], 8);
        next += std::popcount(std::uint64_t{byte});
      }
    }
    return static_cast<int>(next - &ends_[1]);
  }

  /// The end of the number before the first, then the ends of all.
  [[nodiscard]] const std::uint8_t* data() const { return ends_.data(); }

 private:
  std::array<std::uint8_t, 32 * max_section_words + 16> ends_;
};

}  // namespace plait::codec::cpu
