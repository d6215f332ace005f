#include <algorithm>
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

template <Level level>
class GroupsDecoder {
 public:
  GroupsDecoder(const Word* words, const ChunkParts& parts, int groups)
      : words_(words), parts_(parts), groups_(groups) {}

  bool decode(Word* residuals, TilePrefetcher next) {
    if (!read_modes() || (level == Level::small && !read_section())) return false;
    with_bytes(most_planes_, [&](auto bytes) HWY_ATTR { read_groups<bytes>(residuals, next); });
    return true;
  }

 private:
  using D = BitMatrix::D;

  bool read_modes() {
    const Descriptor& descriptor = parts_.descriptor;
    const Word* in = words_;
    for (int first = 0; first < groups_; first += group_values, in += descriptor.mode_planes) {
      BitMatrix matrix;
      matrix.load_planes<1>(in, descriptor.mode_planes);
      PLAIT_UNROLL
      for (int i = 0; i < group_values; i += BitMatrix::width) {
        hn::Store(hn::Add(matrix.at(i), hn::Set(D(), descriptor.lowest_mode)), D(),
                  &modes_[first + i]);
      }
    }
    int highest = 0;
    int planes = 0;
    int sparse_groups = 0;
    int rice_groups = 0;
    for (int group = 0, groups = groups_; group < groups; ++group) {
      const auto mode = static_cast<int>(modes_[group]);
      highest = std::max(highest, mode);
      planes += planes_of(level, mode);
      sparse_groups += int{mode == sparse_mode};
      rice_groups += int{mode >= first_rice_mode};
    }
    sparse_groups_ = sparse_groups;
    rice_groups_ = rice_groups;
    most_planes_ = planes_of(level, highest);
    section_words_ = parts_.groups_words - parts_.modes_words - planes;
    return highest <= highest_mode(level) && is_valid_section(level, section_words_);
  }

  /// Finds what lies above each group's planes: its unary numbers, or the digits of a sparse one.
  HWY_NOINLINE bool read_section() {
    const Word* section = words_ + parts_.groups_words - section_words_;
    if (sparse_groups_ > 4 * section_words_) return false;
    const auto* flags = reinterpret_cast<const std::uint8_t*>(section);
    int quads = 0;
    for (int i = 0; i < sparse_groups_; ++i) quads += count_ones(flags[i]);
    if (ends_.find(section, section_words_, unary_start(sparse_groups_, quads)) !=
        rice_groups_ * group_values + quads) {
      return false;
    }

    // Every group first gets the next 32 numbers, or zeros, which needs no branch.
    std::array<SparseGroup, tile_groups + 1> sparse;
    int found = 0;
    int used = 0;
    for (int group = 0, groups = groups_; group < groups; ++group) {
      const int is_rice = int{modes_[group] >= first_rice_mode};
      const int is_sparse = int{modes_[group] == sparse_mode};
      copy_numbers(ends_.data() + used, 31 * is_rice, numbers_[group]);
      sparse[found] = {group, used};
      used += is_rice * group_values + is_sparse * count_ones(flags[found]);
      found += is_sparse;
    }
    int pick_bit = unary_start(found, 0);
    for (int i = 0; i < found; ++i) {
      read_sparse(sparse[i], flags[i], bits_at(section, pick_bit));
      pick_bit += pick_bits * count_ones(flags[i]);
    }
    return true;
  }

  static HWY_INLINE void copy_numbers(const std::uint8_t* ends, int mask, std::uint8_t* numbers) {
    const Bytes d;
    for (int i = 0; i < group_values; i += lanes(d)) {
      const auto lengths = hn::Sub(hn::LoadU(d, ends + i + 1), hn::LoadU(d, ends + i));
      hn::Store(hn::And(hn::Sub(lengths, hn::Set(d, 1)), hn::Set(d, mask)), d, numbers + i);
    }
  }

  struct SparseGroup {
    int group;
    int first_number;
  };

  HWY_INLINE void read_sparse(SparseGroup which, Word flags, Word picks) {
    const std::uint8_t* ends = ends_.data() + which.first_number;
    for (; flags != 0; flags &= flags - 1, ++ends, picks >>= pick_bits) {
      const Word digits = sparse_digits((ends[1] - ends[0] - 1) & 31, picks);
      std::memcpy(numbers_[which.group] + std::ptrdiff_t{4} * trailing_zeros(flags), &digits, 4);
    }
  }

  template <int bytes>
  HWY_NOINLINE void read_groups(Word* residuals, TilePrefetcher next) const {
    const D d;
    const hn::Rebind<std::uint8_t, D> narrow;
    const Word* in = words_ + parts_.modes_words;
    for (int group = 0, groups = groups_; group < groups; ++group, residuals += group_values) {
      next.fetch(group);
      const int planes = planes_of(level, static_cast<int>(modes_[group]));
      BitMatrix matrix;
      matrix.load_planes<bytes>(in, planes);
      in += planes;
      PLAIT_UNROLL
      for (int i = 0; i < group_values; i += BitMatrix::width) {
        auto folded = matrix.at(i);
        if (level == Level::small) {
          const auto above = hn::PromoteTo(d, hn::LoadU(narrow, numbers_[group] + i));
          folded = hn::Or(folded, hn::ShiftLeftSame(above, planes));
        }
        const auto sign = hn::Sub(hn::Zero(d), hn::And(folded, hn::Set(d, 1)));
        hn::Store(hn::Xor(hn::ShiftRight<1>(folded), sign), d, residuals + i);
      }
    }
  }

  alignas(64) std::array<Word, tile_groups> modes_;
  alignas(64) std::uint8_t numbers_[tile_groups][group_values];
  const Word* words_;
  ChunkParts parts_;
  int groups_;
  int sparse_groups_ = 0;
  int rice_groups_ = 0;
  int most_planes_ = 0;
  int section_words_ = 0;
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
