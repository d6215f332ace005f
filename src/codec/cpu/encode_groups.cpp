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

/// Folds a group's signs in place, and returns its mode.
template <Level level>
HWY_INLINE int fold_group(Word* group) {
  const Words d;
  const hn::RebindToSigned<Words> signed_words;
  auto greatest = hn::Zero(d);
  auto sum = hn::Zero(d);
  for (int i = 0; i < group_values; i += lanes(d)) {
    const auto residual = hn::Load(d, group + i);
    const auto sign = hn::BitCast(d, hn::BroadcastSignBit(hn::BitCast(signed_words, residual)));
    const auto folded = hn::Xor(hn::Add(residual, residual), sign);
    hn::Store(folded, d, group + i);
    greatest = hn::Max(greatest, folded);
    sum = hn::Add(sum, folded);
  }
  const Word most = hn::GetLane(hn::MaxOfLanes(d, greatest));
  if (level == Level::fast) return bit_width(most);
  return choose_small_mode(most, hn::GetLane(hn::SumOfLanes(d, sum)));
}

template <Level level>
class GroupsEncoder {
 public:
  GroupsEncoder(Word* residuals, int groups) : folded_(residuals), groups_(groups) {}

  int encode(Descriptor& descriptor, Word* out, TilePrefetcher next) {
    for (int group = 0; group < groups_; ++group) {
      modes_[group] = fold_group<level>(words_of(group));
      if (group % 2 == 0) next.fetch(group / 2);
    }
    Word* end = write_planes(write_modes(descriptor, out), next);
    if (level == Level::small) end += write_section(end);
    return static_cast<int>(end - out);
  }

 private:
  [[nodiscard]] Word* words_of(int group) const {
    return folded_ + std::ptrdiff_t{group} * group_values;
  }

  Word* write_modes(Descriptor& descriptor, Word* out) {
    std::uint8_t lowest = modes_[0];
    std::uint8_t highest = modes_[0];
    for (int group = 0; group < groups_; ++group) {
      lowest = std::min(lowest, modes_[group]);
      highest = std::max(highest, modes_[group]);
    }
    descriptor.lowest_mode = lowest;
    descriptor.mode_planes = bit_width(highest - lowest);
    most_planes_ = planes_of(level, highest);
    alignas(64) std::array<std::uint8_t, tile_groups> relative{};
    for (int group = 0; group < groups_; ++group) relative[group] = modes_[group] - lowest;
    for (int first = 0; first < groups_; first += group_values) {
      store_planes(&relative[first], descriptor.mode_planes, out);
      out += descriptor.mode_planes;
    }
    return out;
  }

  Word* write_planes(Word* out, TilePrefetcher next) {
    // A pass of its own: a wide load cannot take its bytes from narrow stores just before it.
    for (int byte = 0; 8 * byte < most_planes_; ++byte) {
      for (int group = 0; group < groups_; ++group) {
        narrow_group(words_of(group), 8 * byte, bytes_[byte][group]);
      }
    }
    for (int group = 0; group < groups_; ++group) {
      const int planes = planes_of(level, modes_[group]);
      for (int byte = 0; 8 * byte < planes; ++byte) {
        store_planes(bytes_[byte][group], planes - 8 * byte, out + std::ptrdiff_t{8} * byte);
      }
      out += planes;
      if (group % 2 == 0) next.fetch((tile_groups + group) / 2);
    }
    return out;
  }

  int write_section(Word* section) {
    std::array<SparseCode, tile_groups> sparse;
    int sparse_groups = 0;
    for (int group = 0; group < groups_; ++group) {
      narrow_group(words_of(group), planes_of(level, modes_[group]), bytes_[0][group]);
      if (modes_[group] == sparse_mode) sparse[sparse_groups++] = encode_sparse(words_of(group));
    }
    join_numbers();

    BitWriter writer(section);
    for (int i = 0; i < sparse_groups; ++i) writer.put(sparse[i].flags, group_quads);
    for (int i = 0; i < sparse_groups; ++i)
      writer.put(sparse[i].picks, pick_bits * sparse[i].quads);
    const SparseCode* next_sparse = sparse.data();
    for (int group = 0; group < groups_; ++group) {
      if (modes_[group] >= first_rice_mode) {
        put_numbers(writer, group);
      } else if (modes_[group] == sparse_mode) {
        writer.put(next_sparse->unary, next_sparse->unary_bits);
        ++next_sparse;
      }
    }
    return writer.finish();
  }

  /// Joins each eight unary numbers in one lane: all their bits, and how many those are.
  void join_numbers() {
    const hn::CappedTag<std::uint64_t, 8> d;
    const auto one = hn::Set(d, 1);
    const auto* numbers = reinterpret_cast<const std::uint64_t*>(bytes_[0]);
    for (int i = 0; i < groups_ * group_octets; i += lanes(d)) {
      // Each byte becomes the bit that ends its number, if the sum fits; if not, the length tells.
      auto ends = hn::Add(hn::Load(d, numbers + i), hn::Set(d, 0x0101010101010100));
      ends = hn::Add(ends, hn::ShiftLeft<8>(ends));
      ends = hn::Add(ends, hn::ShiftLeft<16>(ends));
      ends = hn::Add(ends, hn::ShiftLeft<32>(ends));
      hn::Store(hn::Add(hn::ShiftRight<56>(ends), one), d, &lengths_[i]);
      auto bits = hn::Zero(d);
      for (int number = 0; number < 8; ++number, ends = hn::ShiftRight<8>(ends)) {
        bits = hn::Or(bits, hn::Shl(one, hn::And(ends, hn::Set(d, 63))));
      }
      hn::Store(bits, d, &joined_[i]);
    }
  }

  HWY_INLINE void put_numbers(BitWriter& writer, int group) const {
    for (int octet = 0; octet < group_octets; ++octet) {
      const int i = group * group_octets + octet;
      if (HWY_LIKELY(lengths_[i] <= BitWriter::most_bits)) {
        writer.put(joined_[i], lengths_[i]);
        continue;
      }
      for (int lane = 8 * octet; lane < 8 * octet + 8; ++lane) {
        const unsigned number = bytes_[0][group][lane];
        writer.put(std::uint64_t{1} << number, number + 1);
      }
    }
  }

  static constexpr int group_octets = group_values / 8;

  alignas(64) std::uint8_t bytes_[4][tile_groups][group_values];
  alignas(64) std::array<std::uint64_t, tile_values / 8> joined_;
  alignas(64) std::array<std::uint64_t, tile_values / 8> lengths_;
  std::array<std::uint8_t, tile_groups> modes_{};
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
