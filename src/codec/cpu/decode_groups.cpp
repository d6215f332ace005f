#include <array>

#include "codec/cpu/bit_section.hpp"
#include "codec/cpu/groups.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/cpu/decode_groups.cpp"
#include <hwy/foreach_target.h>

#include "codec/cpu/planes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::codec::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE void store_unfolded(hn::Vec<Words> folded, Word* to) {
  const Words d;
  const auto sign = hn::Sub(hn::Zero(d), hn::And(folded, hn::Set(d, 1)));
  hn::Store(hn::Xor(hn::ShiftRight<1>(folded), sign), d, to);
}

/// Reads a group whose planes reach into `bytes` bytes. `numbers` holds what lies above them.
template <Level level, int bytes>
HWY_INLINE void read_group(const Word* in, int planes, const std::uint8_t* numbers,
                           Word* residuals) {
  const Words d;
  alignas(64) std::uint8_t low[bytes][group_values];
  for (int byte = 0; byte < bytes; ++byte) {
    load_planes(in + std::ptrdiff_t{8} * byte, byte + 1 < bytes ? 8 : planes - 8 * byte, low[byte]);
  }
  for (int i = 0; i < group_values; i += lanes(d)) {
    auto folded = widen(low[0] + i);
    for (int byte = 1; byte < bytes; ++byte) {
      folded = hn::Or(folded, hn::ShiftLeftSame(widen(low[byte] + i), 8 * byte));
    }
    folded = hn::And(folded, hn::Set(d, low_bits(planes)));
    if (level == Level::small)
      folded = hn::Or(folded, hn::ShiftLeftSame(widen(numbers + i), planes));
    store_unfolded(folded, residuals + i);
  }
}

template <Level level>
HWY_INLINE void read_group(const Word* in, int planes, const std::uint8_t* numbers,
                           Word* residuals) {
  if (planes <= 8) return read_group<level, 1>(in, planes, numbers, residuals);
  if (planes <= 16) return read_group<level, 2>(in, planes, numbers, residuals);
  if (planes <= 24) return read_group<level, 3>(in, planes, numbers, residuals);
  read_group<level, 4>(in, planes, numbers, residuals);
}

template <Level level>
class GroupsDecoder {
 public:
  GroupsDecoder(const Word* words, const ChunkParts& parts, int groups)
      : words_(words), parts_(parts), groups_(groups) {}

  bool decode(Word* residuals, TilePrefetcher next) {
    if (!read_modes() || (level == Level::small && !read_section())) return false;
    const Word* in = words_ + parts_.modes_words;
    for (int group = 0; group < groups_; ++group, residuals += group_values) {
      next.fetch(group);
      const int mode = modes_[group];
      const int planes = planes_of(level, mode);
      alignas(64) std::uint8_t numbers[group_values];
      if (level == Level::small) read_numbers(mode, numbers);
      read_group<level>(in, planes, numbers, residuals);
      in += planes;
    }
    return true;
  }

 private:
  bool read_modes() {
    const Descriptor& descriptor = parts_.descriptor;
    const Word* in = words_;
    for (int first = 0; first < groups_; first += group_values, in += descriptor.mode_planes) {
      load_planes(in, descriptor.mode_planes, &modes_[first]);
    }
    const auto mask = static_cast<std::uint8_t>(low_bits(descriptor.mode_planes));
    const int lowest = descriptor.lowest_mode;
    int highest = 0;
    int planes = 0;
    int sparse_groups = 0;
    int rice_groups = 0;
    for (int group = 0, groups = groups_; group < groups; ++group) {
      const int mode = lowest + (modes_[group] & mask);
      modes_[group] = mode;
      highest = std::max(highest, mode);
      planes += planes_of(level, mode);
      sparse_groups += int{mode == sparse_mode};
      rice_groups += int{mode >= first_rice_mode};
    }
    sparse_groups_ = sparse_groups;
    rice_groups_ = rice_groups;
    section_words_ = parts_.groups_words - parts_.modes_words - planes;
    return highest <= highest_mode(level) && is_valid_section(level, section_words_);
  }

  bool read_section() {
    section_ = words_ + parts_.groups_words - section_words_;
    if (sparse_groups_ > 4 * section_words_) return false;
    flags_ = reinterpret_cast<const std::uint8_t*>(section_);
    int quads = 0;
    for (int i = 0; i < sparse_groups_; ++i) quads += count_ones(flags_[i]);
    pick_bit_ = unary_start(sparse_groups_, 0);
    end_before_ = ends_.data();
    return ends_.find(section_, section_words_, unary_start(sparse_groups_, quads)) ==
           rice_groups_ * group_values + quads;
  }

  /// What lies above the planes of the next group: its unary numbers, or all of a sparse one.
  HWY_INLINE void read_numbers(int mode, std::uint8_t* numbers) {
    const Bytes d;
    if (mode >= first_rice_mode) {
      for (int i = 0; i < group_values; i += lanes(d)) {
        const auto lengths =
            hn::Sub(hn::LoadU(d, end_before_ + i + 1), hn::LoadU(d, end_before_ + i));
        hn::Store(hn::Sub(lengths, hn::Set(d, 1)), d, numbers + i);
      }
      end_before_ += group_values;
      return;
    }
    std::memset(numbers, 0, group_values);
    if (mode == zero_mode) return;
    Word picks = bits_at(section_, pick_bit_);
    for (Word flags = *flags_++; flags != 0; flags &= flags - 1) {
      const auto number = static_cast<std::uint8_t>(end_before_[1] - end_before_[0] - 1);
      const Word digits = sparse_digits(number, picks);
      std::memcpy(numbers + std::ptrdiff_t{4} * trailing_zeros(flags), &digits, 4);
      ++end_before_;
      picks >>= pick_bits;
      pick_bit_ += pick_bits;
    }
  }

  alignas(64) std::array<std::uint8_t, tile_groups> modes_;
  const Word* words_;
  ChunkParts parts_;
  int groups_;
  int sparse_groups_ = 0;
  int rice_groups_ = 0;
  int section_words_ = 0;
  int pick_bit_ = 0;
  const Word* section_ = nullptr;
  const std::uint8_t* flags_ = nullptr;
  const std::uint8_t* end_before_ = nullptr;
  UnaryEnds ends_;
};

}  // namespace

bool decode_groups(Level level, const Word* words, const ChunkParts& parts, int groups,
                   Word* residuals, TilePrefetcher next) {
  if (level == Level::fast) {
    return GroupsDecoder<Level::fast>(words, parts, groups).decode(residuals, next);
  }
  return GroupsDecoder<Level::small>(words, parts, groups).decode(residuals, next);
}

}  // namespace plait::codec::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::codec::cpu {

HWY_EXPORT(decode_groups);

bool decode_groups(Level level, const Word* words, const ChunkParts& parts, int groups,
                   Word* residuals, TilePrefetcher next) {
  return HWY_DYNAMIC_DISPATCH(decode_groups)(level, words, parts, groups, residuals, next);
}

}  // namespace plait::codec::cpu
#endif
