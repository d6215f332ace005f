#pragma once

#include <cstdint>

#include "codec/backend.hpp"
#include "codec/chunk_parts.hpp"
#include "codec/gpu/placement.hpp"
#include "codec/gpu/planes.hpp"
#include "codec/gpu/predict.hpp"
#include "codec/gpu/unary.hpp"
#include "codec/gpu/values.hpp"
#include "codec/sparse.hpp"

namespace plait::codec::gpu {

struct EncodeJob {
  Plan plan;
  const void* values;
  std::int64_t count;
  std::uint64_t* index;  ///< All zero. The chunks go after it.
  std::uint64_t* total_words;
  Tiles tiles{plan.field};
};

/// Writes words of a chunk in any order, and keeps the thread's share of the checksum.
struct ChunkWriter {
  Word* words;
  Word checksum = 0;

  PLAIT_KERNEL_CODE void put(int position, Word word) {
    words[position] = word;
    checksum += checksum_term(word, position);
  }
};

/// What a thread has decided about its group.
struct GroupCode {
  int mode = 0;
  Sizes sizes;
  UnaryBits unary;
  Word flags = 0;
  Word picks = 0;
};

template <Level level>
PLAIT_KERNEL_CODE GroupCode code_group(const Group& group) {
  Word greatest = 0;
  Word sum = 0;
  PLAIT_UNROLL
  for (const Word folded : group) {
    greatest = folded > greatest ? folded : greatest;
    sum += folded;
  }
  GroupCode code;
  code.mode = level == Level::fast ? bit_width(greatest) : choose_small_mode(greatest, sum);
  code.sizes.planes = planes_of(level, code.mode);
  if (level == Level::fast || code.mode == zero_mode) return code;
  if (code.mode == sparse_mode) {
    std::array<Word, group_quads> quads{};
    PLAIT_UNROLL
    for (int i = 0; i < group_values; ++i) quads[i / 4] += group[i] << (i % 4 * 8);
    const SparseCode sparse = encode_sparse(quads);
    code.sizes = {.sparse_groups = 1, .quads = sparse.quads, .unary = sparse.unary_bits};
    code.unary = {static_cast<Word>(sparse.unary), static_cast<Word>(sparse.unary >> 32)};
    code.flags = sparse.flags;
    code.picks = sparse.picks;
    return code;
  }
  code.sizes.unary = group_values;
  PLAIT_UNROLL
  for (int i = group_values - 1; i >= 0; --i) {
    const Word number = group[i] >> code.sizes.planes;
    code.unary.push_front(number);
    code.sizes.unary += static_cast<int>(number);
  }
  return code;
}

/// Encodes chunk number `block_index()`.
template <class E, Level level>
class ChunkEncoder {
 public:
  PLAIT_KERNEL_CODE ChunkEncoder(const EncodeJob& job, Shared& shared)
      : job_(job),
        shared_(shared),
        view_{job.tiles,
              job.tiles.box(block_index()),
              {static_cast<const Bits*>(job.values), 0, job.count}} {}

  PLAIT_KERNEL_CODE void run() {
    quantize();
    Group group;
    predict(group);
    GroupCode code = code_group<level>(group);
    code.sizes.runs = count_ones(misses_.run_heads());
    measure(code);

    const int coded = groups_words() + total_.runs * run_size + descriptor_.trailer_words();
    const int verbatim = verbatim_words(view_.box.count() * int{sizeof(Bits)});
    const bool is_coded = coded < verbatim;
    const int words = is_coded ? coded : verbatim;
    const Word descriptor = is_coded ? descriptor_.pack() : verbatim_descriptor;
    if (thread_index() == 0) announce_size(job_.index, block_index(), words);
    if (is_coded) stage_groups(group, code);

    ChunkWriter out{place(words, descriptor)};
    if (is_coded) {
      write_coded(out, words);
    } else {
      write_verbatim(out, words);
    }
    const Word checksum = block_sum(shared_, out.checksum);
    if (thread_index() == 0) {
      out.words[words - 1] =
          checksum + checksum_start(job_.plan.header_checksum, block_index(), descriptor);
    }
  }

 private:
  using Bits = typename E::Bits;
  static constexpr int run_size = run_words(sizeof(Bits));

  PLAIT_KERNEL_CODE void quantize() {
    const Plan& plan = job_.plan;
    misses_ = quantize_tile<E>(shared_, view_, plan.grid);
    if (!sync_block_any(misses_.all != 0)) return;
    if (plan.binary_grid.step != plan.grid.step) {
      const Word near_misses = block_sum(shared_, count_near_misses(shared_, misses_.all));
      descriptor_.binary_grid =
          prefers_binary_grid(static_cast<int>(near_misses), view_.box.count());
    }
    if (descriptor_.binary_grid) misses_ = quantize_tile<E>(shared_, view_, plan.binary_grid);
    misses_ = misses_of_group(shared_, misses_);
  }

  PLAIT_KERNEL_CODE void predict(Group& group) {
    const Neighbours codes{shared_, view_.tile(), origin_for(shared_.code(0))};
    descriptor_.predictor = choose_predictor<level>(codes, view_.box);
    descriptor_.has_origin = descriptor_.predictor != 0 && codes.origin != 0;
    origin_ = codes.origin;
    load_residuals(codes, descriptor_.predictor, group);
    if (!view_.box.whole()) pack_box(shared_, view_.tile(), view_.box, group);
    PLAIT_UNROLL
    for (Word& residual : group) residual = fold_sign(residual);
  }

  /// After its barrier no thread needs the tile's codes any more.
  PLAIT_KERNEL_CODE void measure(const GroupCode& code) {
    const Word lowest_of_warp = warp_min(has_group() ? code.mode : highest_mode(level));
    const Word highest_of_warp = warp_max(code.mode);
    if (lane_index() == 0) {
      shared_.mode_limits[warp_index()][0] = lowest_of_warp;
      shared_.mode_limits[warp_index()][1] = highest_of_warp;
    }
    const Scan scan = block_scan(shared_, code.sizes.pack());
    before_ = Sizes::unpack(scan.before);
    total_ = Sizes::unpack(scan.total);
    const Word lowest = warp_min(shared_.mode_limits[lane_index() % block_warps][0]);
    const Word highest = warp_max(shared_.mode_limits[lane_index() % block_warps][1]);
    descriptor_.lowest_mode = static_cast<int>(lowest);
    descriptor_.mode_planes = bit_width(highest - lowest);
    descriptor_.has_runs = total_.runs != 0;
  }

  [[nodiscard]] PLAIT_KERNEL_CODE bool has_group() const {
    return group_position() < view_.box.count();
  }
  [[nodiscard]] PLAIT_KERNEL_CODE int modes_words() const {
    return mode_words(view_.box.groups(), descriptor_.mode_planes);
  }
  [[nodiscard]] PLAIT_KERNEL_CODE int section_words() const {
    if (level == Level::fast) return 0;
    return divide_up(unary_start(total_.sparse_groups, total_.quads) + total_.unary, 32);
  }
  [[nodiscard]] PLAIT_KERNEL_CODE int groups_words() const {
    return modes_words() + total_.planes + section_words();
  }

  /// Lays out the modes, the planes and the bit section in shared memory.
  PLAIT_KERNEL_CODE void stage_groups(const Group& group, const GroupCode& code) {
    const int relative_mode = has_group() ? code.mode - descriptor_.lowest_mode : 0;
    for (int plane = 0; plane < descriptor_.mode_planes; ++plane) {
      const Word bits = warp_ballot((relative_mode >> plane & 1) != 0);
      if (lane_index() == 0 && has_group()) {
        shared_.words[warp_index() * descriptor_.mode_planes + plane] = bits;
      }
    }
    store_planes(group, code.sizes.planes, shared_.words + modes_words() + before_.planes);
    if (level == Level::fast) return;

    Word* section = shared_.words + modes_words() + total_.planes;
    for (int i = thread_index(); i < section_words(); i += block_threads) section[i] = 0;
    sync_block();
    put_bits(section, unary_start(total_.sparse_groups, total_.quads) + before_.unary, code.unary);
    if (code.mode == sparse_mode) {
      put_bits(section, group_quads * before_.sparse_groups, {code.flags});
      put_bits(section, unary_start(total_.sparse_groups, before_.quads), {code.picks});
    }
  }

  /// Finishes the chunk's index entry and returns where its words go. Has a barrier inside.
  PLAIT_KERNEL_CODE Word* place(int words, Word descriptor) {
    if (warp_index() == 0) {
      const std::uint64_t start = find_start(job_.index, block_index());
      if (lane_index() == 0) {
        publish(job_.index + block_index(), index_entry(start + words, descriptor));
        shared_.chunk_start = start;
        if (block_index() == block_count() - 1) *job_.total_words = start + words;
      }
    }
    sync_block();
    return reinterpret_cast<Word*>(job_.index + block_count()) + shared_.chunk_start;
  }

  PLAIT_KERNEL_CODE void write_coded(ChunkWriter& out, int words) const {
    const int staged = groups_words();
    for (int i = thread_index(); i < staged; i += block_threads) out.put(i, shared_.words[i]);
    int next = staged + before_.runs * run_size;
    for (Word heads = misses_.run_heads(); heads != 0; heads &= heads - 1) {
      const int lane = trailing_zeros(heads);
      const int length = 1 + trailing_zeros(~(misses_.repeats >> lane >> 1));
      const std::uint64_t bits = view_.window[view_.element(group_position()) + lane];
      out.put(next++, run_head(group_position() + lane, length));
      out.put(next++, static_cast<Word>(bits));
      if (sizeof(Bits) == 8) out.put(next++, static_cast<Word>(bits >> 32));
    }
    if (thread_index() != 0) return;
    if (descriptor_.has_runs) out.put(words - descriptor_.trailer_words(), total_.runs);
    if (descriptor_.has_origin) out.put(words - 2, origin_);
  }

  /// Word number `i` of the box's values, when those are packed and followed by zeros.
  [[nodiscard]] PLAIT_KERNEL_CODE Word verbatim_word(int i) const {
    const auto value = [&](int place) -> std::uint64_t {
      return place < view_.box.count() ? view_.window[view_.packed_element(place)] : 0;
    };
    if constexpr (sizeof(Bits) == 2) {
      return static_cast<Word>(value(2 * i) | value(2 * i + 1) << 16);
    } else {
      constexpr int parts = sizeof(Bits) / 4;
      return static_cast<Word>(value(i / parts) >> (i % parts * 32));
    }
  }

  PLAIT_KERNEL_CODE void write_verbatim(ChunkWriter& out, int words) const {
    if (!view_.moves_in_fours()) {
      for (int i = thread_index(); i < words - 1; i += block_threads) out.put(i, verbatim_word(i));
      return;
    }
    for (int first = thread_index(); first < words - 1;
         first += accesses_in_flight * block_threads) {
      Word loaded[accesses_in_flight];
      PLAIT_UNROLL
      for (int i = 0; i < accesses_in_flight; ++i) {
        const int byte = 4 * (first + i * block_threads);
        const Bits& value = view_.window[view_.element(byte / int{sizeof(Bits)})];
        loaded[i] = reinterpret_cast<const Word*>(&value)[byte % sizeof(Bits) / 4];
      }
      PLAIT_UNROLL
      for (int i = 0; i < accesses_in_flight; ++i) out.put(first + i * block_threads, loaded[i]);
    }
  }

  const EncodeJob& job_;
  Shared& shared_;
  TileView<const Bits> view_;
  Descriptor descriptor_;
  Word origin_ = 0;
  Misses misses_;
  Sizes before_;
  Sizes total_;
};

}  // namespace plait::codec::gpu
