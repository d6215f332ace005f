#pragma once

#include <cstdint>

#include "codec/backend.hpp"
#include "codec/chunk_parts.hpp"
#include "codec/gpu/planes.hpp"
#include "codec/gpu/predict.hpp"
#include "codec/gpu/unary.hpp"
#include "codec/gpu/values.hpp"
#include "codec/sparse.hpp"

namespace plait::codec::gpu {

struct DecodeJob {
  Plan plan;
  Body body;
  std::int64_t first_chunk;
  void* out;
  std::int64_t first;
  std::int64_t count;
  std::uint64_t* damaged;  ///< Set to one more than the number of some damaged chunk.
  Tiles tiles{plan.field};
};

/// Decodes chunk number `first_chunk + block_index()`. No size or position from the stream is used
/// unchecked, even under a right checksum. All threads give up together until the last barrier.
template <class E, Level level>
class ChunkDecoder {
 public:
  PLAIT_KERNEL_CODE ChunkDecoder(const DecodeJob& job, Shared& shared)
      : job_(job),
        shared_(shared),
        chunk_(job.first_chunk + block_index()),
        view_{job.tiles,
              job.tiles.box(chunk_),
              {static_cast<Bits*>(job.out), job.first, job.first + job.count}} {}

  PLAIT_KERNEL_CODE void run() {
    if (!decode()) publish(job_.damaged, chunk_ + 1);
  }

 private:
  using Bits = typename E::Bits;
  static constexpr int run_size = run_words(sizeof(Bits));

  PLAIT_KERNEL_CODE bool decode() {
    const auto* index = reinterpret_cast<const std::uint64_t*>(job_.body.index);
    const std::uint64_t entry = index[chunk_];
    const std::uint64_t start = chunk_ == 0 ? 0 : entry_end(index[chunk_ - 1]);
    const int verbatim = verbatim_words(view_.box.count() * int{sizeof(Bits)});
    size_ = chunk_size(start, entry, job_.body.words, verbatim);
    if (size_ == 0) return false;
    words_ = reinterpret_cast<const Word*>(job_.body.payload()) + start;
    if (!stage_and_check(entry_descriptor(entry))) return false;
    if (entry_descriptor(entry) != verbatim_descriptor)
      return decode_coded(entry_descriptor(entry));
    if (size_ == verbatim) copy_verbatim();
    return size_ == verbatim;
  }

  /// Copies as much of the chunk as fits to shared memory, and checks all of it.
  PLAIT_KERNEL_CODE bool stage_and_check(Word descriptor) {
    constexpr int loads_in_flight = 12;
    const int checked = size_ - 1;
    const Word expected = words_[checked];
    Word sum = 0;
    for (int first = thread_index(); first < checked; first += loads_in_flight * block_threads) {
      Word loaded[loads_in_flight];
      PLAIT_UNROLL
      for (int i = 0; i < loads_in_flight; ++i) {
        const int position = first + i * block_threads;
        loaded[i] = position < checked ? words_[position] : 0;
      }
      PLAIT_UNROLL
      for (int i = 0; i < loads_in_flight; ++i) {
        const int position = first + i * block_threads;
        if (position >= checked) break;
        sum += checksum_term(loaded[i], position);
        if (position < Shared::capacity) shared_.words[position] = loaded[i];
      }
    }
    return block_sum(shared_, sum) +
               checksum_start(job_.plan.header_checksum, chunk_, descriptor) ==
           expected;
  }

  PLAIT_KERNEL_CODE bool decode_coded(Word descriptor_bits) {
    const auto parts =
        ChunkParts::find(descriptor_bits, words_, size_, run_size, view_.box.groups());
    Group group;
    if (!parts.valid || !read_groups(parts, group)) return false;
    PLAIT_UNROLL
    for (Word& folded : group) folded = unfold_sign(folded);
    sync_block();
    const Tile tile = view_.tile();
    if (!view_.box.whole()) unpack_box(shared_, tile, view_.box, group);
    undo_prediction(shared_, tile, parts.descriptor.predictor, group);
    const Plan& plan = job_.plan;
    restore_tile<E>(shared_, view_, parts.origin,
                    parts.descriptor.binary_grid ? plan.binary_grid.step : plan.grid.step);
    if (parts.runs == 0) return true;
    sync_block();
    return write_runs(words_ + parts.groups_words, parts.runs);
  }

  [[nodiscard]] PLAIT_KERNEL_CODE int read_mode(const Descriptor& descriptor) const {
    if (group_position() >= view_.box.count()) return 0;
    int mode = descriptor.lowest_mode;
    for (int plane = 0; plane < descriptor.mode_planes; ++plane) {
      const Word bits = shared_.words[warp_index() * descriptor.mode_planes + plane];
      mode += static_cast<int>(bits >> lane_index() & 1) << plane;
    }
    return mode;
  }

  PLAIT_KERNEL_CODE bool read_groups(const ChunkParts& parts, Group& group) {
    const int mode = read_mode(parts.descriptor);
    if (sync_block_any(mode > highest_mode(level))) return false;
    const Sizes own{.planes = planes_of(level, mode), .sparse_groups = int{mode == sparse_mode}};
    const Scan scan = block_scan(shared_, own.pack());
    const Sizes before = Sizes::unpack(scan.before);
    const Sizes total = Sizes::unpack(scan.total);
    const Word* planes = shared_.words + parts.modes_words;
    const BitSection section{planes + total.planes,
                             parts.groups_words - parts.modes_words - total.planes};
    if (!is_valid_section(level, section.size)) return false;
    load_planes(planes + before.planes, own.planes, group);
    return level == Level::fast ||
           add_unary_parts(section, mode, before.sparse_groups, total.sparse_groups, group);
  }

  PLAIT_KERNEL_CODE bool add_unary_parts(const BitSection& section, int mode, int sparse_before,
                                         int sparse_groups, Group& group) {
    const Word flags = mode == sparse_mode
                           ? section.word_at(group_quads * sparse_before) & low_bits(group_quads)
                           : 0;
    const int quads = count_ones(flags);
    sync_block();
    const Scan scan = block_scan(
        shared_,
        Sizes{.quads = quads, .unary = mode >= first_rice_mode ? group_values : quads}.pack());
    const Sizes before = Sizes::unpack(scan.before);
    const Sizes total = Sizes::unpack(scan.total);
    sync_block();
    const int first_bit = find_unary_number(
        shared_, section, unary_start(sparse_groups, total.quads), before.unary, total.unary);
    if (first_bit < 0) return false;

    UnaryBits unary = section.bits_at(first_bit);
    if (mode >= first_rice_mode) {
      PLAIT_UNROLL
      for (Word& folded : group) folded |= unary.pop_front() << (mode - first_rice_mode);
    } else if (mode == sparse_mode) {
      Word picks = section.word_at(unary_start(sparse_groups, before.quads));
      PLAIT_UNROLL
      for (int quad = 0; quad < group_quads; ++quad) {
        if ((flags >> quad & 1) == 0) continue;
        const Word digits = sparse_digits(unary.pop_front(), picks);
        picks >>= pick_bits;
        PLAIT_UNROLL
        for (int i = 0; i < 4; ++i) group[4 * quad + i] = digits >> (8 * i) & 0xFF;
      }
    }
    return true;
  }

  /// Value number `place` of some that are packed into words.
  static PLAIT_KERNEL_CODE Bits packed_value(const Word* words, std::int64_t place) {
    if constexpr (sizeof(Bits) == 8) {
      return words[2 * place] | std::uint64_t{words[2 * place + 1]} << 32;
    } else {
      constexpr int per_word = 4 / sizeof(Bits);
      return static_cast<Bits>(words[place / per_word] >> (place % per_word * 16));
    }
  }

  PLAIT_KERNEL_CODE void put(std::int64_t element, Bits bits) const {
    if (view_.window.holds(element)) view_.window[element] = bits;
  }

  /// The warps share out the runs. A lane reads one, and writes it too if it is a single value.
  /// The whole warp writes each longer one.
  PLAIT_KERNEL_CODE bool write_runs(const Word* runs, int count) const {
    bool valid = true;
    for (int first = warp_index(); first < count; first += block_threads) {
      const std::int64_t i = first + lane_index() * block_warps;
      const Word head = i < count ? runs[i * run_size] : 0;
      const Bits bits = i < count ? packed_value(runs + i * run_size + 1, 0) : 0;
      const int length = is_valid_run(view_.tile(), view_.box, head) ? run_length(head) : 0;
      valid = valid && (i >= count || length > 0);
      const std::int64_t element = view_.element(run_position(head));
      if (length == 1) put(element, bits);
      for (Word longer = warp_ballot(length > 1); longer != 0; longer &= longer - 1) {
        const int reader = trailing_zeros(longer);
        const auto start = static_cast<std::int64_t>(warp_broadcast(element, reader));
        const auto value = static_cast<Bits>(warp_broadcast(bits, reader));
        if (lane_index() < static_cast<int>(warp_broadcast(length, reader))) {
          put(start + lane_index(), value);
        }
      }
    }
    return valid;
  }

  PLAIT_KERNEL_CODE void copy_verbatim() const {
    scatter_tile(shared_, view_, [&](int, int place) { return packed_value(words_, place); });
  }

  const DecodeJob& job_;
  Shared& shared_;
  std::int64_t chunk_;
  TileView<Bits> view_;
  const Word* words_ = nullptr;
  int size_ = 0;
};

}  // namespace plait::codec::gpu
