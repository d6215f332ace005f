#include <algorithm>
#include <array>

#include "codec/cpu/bit_section.hpp"
#include "codec/cpu/groups.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/cpu/encode_groups.cpp"
#include <hwy/foreach_target.h>

#include "codec/cpu/planes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::codec::cpu::HWY_NAMESPACE {
namespace {

struct Extent {
  Word greatest;
  Word sum;
};

/// It may wrap around, which the signed addition that ends AVX-512's own reduction must not.
template <class D>
HWY_INLINE Word wrapped_sum(D d, hn::Vec<D> values) {
  if constexpr (lanes(D()) < 16) {
    return hn::GetLane(hn::SumOfLanes(d, values));
  } else {
#if HWY_TARGET != HWY_SCALAR
    const hn::Half<D> half;
    return wrapped_sum(half, hn::Add(hn::LowerHalf(half, values), hn::UpperHalf(half, values)));
#endif
  }
}

/// Folds a group's signs in place.
HWY_INLINE Extent fold_group(Word* group) {
  const Words d;
  const hn::RebindToSigned<Words> signed_words;
  auto greatest = hn::Zero(d);
  auto sum = hn::Zero(d);
  PLAIT_UNROLL
  for (int i = 0; i < group_values; i += lanes(d)) {
    const auto residual = hn::Load(d, group + i);
    const auto sign = hn::BitCast(d, hn::BroadcastSignBit(hn::BitCast(signed_words, residual)));
    const auto folded = hn::Xor(hn::Add(residual, residual), sign);
    hn::Store(folded, d, group + i);
    greatest = hn::Max(greatest, folded);
    sum = hn::Add(sum, folded);
  }
  return {hn::GetLane(hn::MaxOfLanes(d, greatest)), wrapped_sum(d, sum)};
}

template <Level level>
class GroupsEncoder {
 public:
  GroupsEncoder(Word* residuals, int groups) : folded_(residuals), groups_(groups) {}

  int encode(Descriptor& descriptor, Word* out, TilePrefetcher next) {
    find_modes(descriptor, next);
    Word* end = write_modes(descriptor, out);
    end = with_bytes(most_planes_,
                     [&](auto bytes) HWY_ATTR { return write_planes<bytes>(end, next); });
    if (level == Level::small) end += write_section(end);
    return static_cast<int>(end - out);
  }

 private:
  [[nodiscard]] Word* words_of(int group) const {
    return folded_ + std::ptrdiff_t{group} * group_values;
  }

  HWY_NOINLINE void find_modes(Descriptor& descriptor, TilePrefetcher next) {
    const int groups = groups_;
    std::array<Word, tile_groups> greatest;
    std::array<Word, tile_groups> sums;
    Word* words = folded_;
    for (int group = 0; group < groups; ++group, words += group_values) {
      const Extent extent = fold_group(words);
      greatest[group] = extent.greatest;
      if (level == Level::small) sums[group] = extent.sum;
      if (group % 2 == 0) next.fetch(group / 2);
    }
    int lowest = highest_mode(level);
    int highest = 0;
    for (int group = 0; group < groups; ++group) {
      modes_[group] = level == Level::fast ? bit_width(greatest[group])
                                           : choose_small_mode(greatest[group], sums[group]);
      lowest = std::min(lowest, modes_[group]);
      highest = std::max(highest, modes_[group]);
    }
    descriptor.lowest_mode = lowest;
    descriptor.mode_planes = bit_width(highest - lowest);
    most_planes_ = planes_of(level, highest);
  }

  Word* write_modes(const Descriptor descriptor, Word* out) const {
    alignas(64) std::array<Word, tile_groups> relative{};
    for (int group = 0; group < groups_; ++group) {
      relative[group] = modes_[group] - descriptor.lowest_mode;
    }
    for (int first = 0; first < groups_; first += group_values, out += descriptor.mode_planes) {
      BitMatrix matrix;
      matrix.load_values(&relative[first]);
      matrix.store_planes<1>(out);
    }
    return out;
  }

  /// Also keeps what lies above the planes: unary numbers, or the digits of a sparse group.
  template <int bytes>
  HWY_NOINLINE Word* write_planes(Word* out, TilePrefetcher next) {
    const Words d;
    const hn::Rebind<std::uint8_t, Words> narrow;
    const Word* words = folded_;
    for (int group = 0, groups = groups_; group < groups; ++group, words += group_values) {
      const int planes = planes_of(level, modes_[group]);
      BitMatrix matrix;
      matrix.load_values(words);
      matrix.store_planes<bytes>(out);
      out += planes;
      PLAIT_UNROLL
      for (int i = 0; i < (level == Level::small ? group_values : 0); i += lanes(d)) {
        const auto above = hn::ShiftRightSame(hn::Load(d, words + i), planes);
        hn::StoreU(hn::TruncateTo(narrow, above), narrow, numbers_[group] + i);
      }
      if (group % 2 == 0) next.fetch((tile_groups + group) / 2);
    }
    return out;
  }

  HWY_NOINLINE int write_section(Word* section) {
    const int groups = groups_;
    std::array<std::uint8_t, tile_groups> which;
    int sparse_groups = 0;
    for (int group = 0; group < groups; ++group) {
      which[sparse_groups] = group;
      sparse_groups += int{modes_[group] == sparse_mode};
    }
    join_numbers();

    BitWriter writer(section);
    std::array<SparseCode, tile_groups> sparse;
    for (int i = 0; i < sparse_groups; ++i) {
      std::array<Word, group_quads> quads;
      std::memcpy(quads.data(), numbers_[which[i]], sizeof quads);
      sparse[i] = encode_sparse(quads);
      writer.put(sparse[i].flags, group_quads);
      // From here on it is a group like any other, whose numbers have all been joined in one.
      set_joined(which[i], sparse[i].unary, sparse[i].unary_bits);
    }
    for (int i = 0; i < sparse_groups; ++i)
      writer.put(sparse[i].picks, pick_bits * sparse[i].quads);

    int used_groups = 0;
    for (int group = 0; group < groups; ++group) {
      which[used_groups] = group;
      used_groups += int{modes_[group] != zero_mode};
    }
    for (int i = 0; i < used_groups; ++i) {
      put_half(writer, which[i], 0);
      put_half(writer, which[i], 1);
    }
    return writer.finish();
  }

  /// Joins each eight unary numbers in one lane: all their bits, and how many those are.
  void join_numbers() {
    const hn::CappedTag<std::uint64_t, 8> d;
    const auto one = hn::Set(d, 1);
    const auto* numbers = reinterpret_cast<const std::uint64_t*>(numbers_);
    for (int i = 0, end = groups_ * group_octets; i < end; i += lanes(d)) {
      // Each byte becomes the bit that ends its number, if the sum fits; if not, the length tells.
      auto ends = hn::Add(hn::Load(d, numbers + i), hn::Set(d, 0x0101010101010100));
      ends = hn::Add(ends, hn::ShiftLeft<8>(ends));
      ends = hn::Add(ends, hn::ShiftLeft<16>(ends));
      ends = hn::Add(ends, hn::ShiftLeft<32>(ends));
      hn::Store(hn::Add(hn::ShiftRight<56>(ends), one), d, &lengths_[i]);
      auto bits = hn::Zero(d);
      PLAIT_UNROLL
      for (int number = 0; number < 8; ++number, ends = hn::ShiftRight<8>(ends)) {
        bits = hn::Or(bits, hn::Shl(one, hn::And(ends, hn::Set(d, 63))));
      }
      hn::Store(bits, d, &joined_[i]);
    }
  }

  HWY_INLINE void set_joined(int group, std::uint64_t bits, int length) {
    for (int octet = 0; octet < group_octets; ++octet) {
      joined_[group * group_octets + octet] = octet == 0 ? bits : 0;
      lengths_[group * group_octets + octet] = octet == 0 ? length : 0;
    }
  }

  HWY_INLINE void put_half(BitWriter& writer, int group, int half) const {
    const int i = group * group_octets + 2 * half;
    const std::uint64_t length = lengths_[i] + lengths_[i + 1];
    if (HWY_LIKELY(length <= BitWriter::most_bits)) {
      return writer.put(joined_[i] | joined_[i + 1] << lengths_[i], length);
    }
    for (int lane = 16 * half; lane < 16 * half + 16; ++lane) {
      const unsigned number = numbers_[group][lane];
      writer.put(std::uint64_t{1} << number, number + 1);
    }
  }

  static constexpr int group_octets = group_values / 8;

  alignas(64) std::uint8_t numbers_[tile_groups][group_values];
  alignas(64) std::array<std::uint64_t, tile_values / 8> joined_;
  alignas(64) std::array<std::uint64_t, tile_values / 8> lengths_;
  alignas(64) std::array<int, tile_groups> modes_;
  Word* folded_;
  int groups_;
  int most_planes_ = 0;
};

}  // namespace

int encode_groups(Level level, Word* residuals, int groups, Descriptor& descriptor, Word* out,
                  TilePrefetcher next) {
  if (level == Level::fast) {
    return GroupsEncoder<Level::fast>(residuals, groups).encode(descriptor, out, next);
  }
  return GroupsEncoder<Level::small>(residuals, groups).encode(descriptor, out, next);
}

Word copy_and_sum(void* target, const void* source, int words) {
  // Plain code, which the compiler turns into vectors of each instruction set.
  auto* HWY_RESTRICT to = static_cast<std::byte*>(target);
  const auto* HWY_RESTRICT from = static_cast<const std::byte*>(source);
  Word sum = 0;
  for (int i = 0; i < words; ++i, to += 4, from += 4) {
    Word word = 0;
    std::memcpy(&word, from, 4);
    std::memcpy(to, &word, 4);
    sum += checksum_term(word, i);
  }
  return sum;
}

}  // namespace plait::codec::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::codec::cpu {

HWY_EXPORT(encode_groups);
HWY_EXPORT(copy_and_sum);

int encode_groups(Level level, Word* residuals, int groups, Descriptor& descriptor, Word* out,
                  TilePrefetcher next) {
  return HWY_DYNAMIC_DISPATCH(encode_groups)(level, residuals, groups, descriptor, out, next);
}

Word copy_and_sum(void* target, const void* source, int words) {
  return HWY_DYNAMIC_DISPATCH(copy_and_sum)(target, source, words);
}

}  // namespace plait::codec::cpu
#endif
