#include "codec/cpu/lossy.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "codec/cpu/chunks.hpp"
#include "codec/cpu/groups.hpp"
#include "codec/cpu/predict.hpp"
#include "codec/cpu/tile_buffer.hpp"

namespace plait::codec::cpu {
namespace {

/// Whether the box's values already lie packed at the start of the tile.
bool is_gapless(Tile tile, const Box& box) {
  return tile.position({box.width - 1, box.height - 1, box.depth - 1}) + 1 == box.count();
}

class Encoder final : public ChunkEncoder {
 public:
  Encoder(const Plan& plan, const TensorView& values)
      : plan_(plan), tile_(plan.field.tile), values_(plan.field, values, 0) {}

  Chunk encode(std::int64_t number) noexcept override {
    values_.select(number);
    values_.load();
    const Box& box = values_.box();
    Descriptor descriptor;
    descriptor.has_runs = fill_codes(descriptor);
    const Word origin = make_residuals(descriptor);
    int size = encode_groups(plan_.level, codes_.at.data(), box.groups(), descriptor, words_.data(),
                             values_.prefetcher(number + 1));
    if (descriptor.has_runs) {
      size = with_element(plan_.dtype,
                          [&]<class E>(E) { return append_runs<typename E::Bits>(size); });
    }
    if (descriptor.has_origin) words_[size++] = origin;
    const int verbatim = verbatim_words(box.count() * values_.value_bytes());
    if (size + 1 < verbatim) return {std::span(words_).first(size + 1), descriptor.pack()};

    words_[verbatim - 2] = 0;
    auto* packed = reinterpret_cast<std::byte*>(words_.data());
    for_each_row(box, [&](Point start) {
      std::memcpy(packed + values_.bytes(box.place(start)), values_.at(start),
                  values_.bytes(box.width));
    });
    return {std::span(words_).first(verbatim), verbatim_descriptor};
  }

 private:
  /// Returns whether any value misses.
  bool fill_codes(Descriptor& descriptor) {
    const auto fill = [&](const Grid& grid) {
      misses_.fill(0);
      return quantize(plan_.dtype, values_.rows(), tile_, values_.box(), grid, codes_.at.data(),
                      misses_.data());
    };
    if (!fill(plan_.grid)) return false;
    if (plan_.binary_grid.step == plan_.grid.step) return true;
    int near_misses = 0;
    for (int group = 0; group < tile_groups; ++group) {
      for (Word misses = misses_[group]; misses != 0; misses &= misses - 1) {
        near_misses += int{codes_.at[group * group_values + trailing_zeros(misses)] != 0};
      }
    }
    descriptor.binary_grid = prefers_binary_grid(near_misses, values_.box().count());
    return !descriptor.binary_grid || fill(plan_.binary_grid);
  }

  /// Leaves them packed and padded to whole groups. Returns the origin.
  Word make_residuals(Descriptor& descriptor) {
    const Box& box = values_.box();
    Word* codes = codes_.at.data();
    Word origin = origin_for(codes[0]);
    descriptor.predictor = choose_predictor(codes, tile_, box, plan_.level, origin);
    if (descriptor.predictor == 0) origin = 0;
    descriptor.has_origin = origin != 0;
    predict(codes, tile_, end_of(tile_, box), descriptor.predictor, origin);
    if (!is_gapless(tile_, box)) {
      for_each_row(box, [&](Point start) {
        std::memmove(codes + box.place(start), codes + tile_.position(start),
                     sizeof(Word) * box.width);
      });
    }
    std::fill_n(codes + box.count(), -box.count() & (group_values - 1), 0);
    return origin;
  }

  /// Appends the runs and their count, and returns the new size.
  template <class Bits>
  int append_runs(int size) {
    Word runs = 0;
    for (int group = 0; group < tile_groups && size < longest_chunk; ++group) {
      if (misses_[group] == 0) continue;
      const std::byte* first = values_.at(tile_.point(group * group_values));
      const auto bits_at = [&](int lane) {
        Bits one = 0;
        std::memcpy(&one, first + lane * sizeof one, sizeof one);
        return one;
      };
      for_each_run(misses_[group], bits_at, [&](int lane, int length, std::uint64_t value) {
        if (size >= longest_chunk) return;  // It will be verbatim.
        words_[size] = run_head(group * group_values + lane, length);
        std::memcpy(&words_[size + 1], &value, sizeof value);
        size += run_words(sizeof(Bits));
        ++runs;
      });
    }
    words_[size] = runs;
    return size + 1;
  }

  static constexpr int longest_chunk = verbatim_words(sizeof(double) * tile_values);
  static_assert(longest_chunk >= max_groups_words);

  const Plan& plan_;
  Tile tile_;
  TileBuffer values_;
  TileWords codes_;
  std::array<Word, tile_groups> misses_;
  std::array<Word, longest_chunk + spare_words> words_;
};

class Decoder final : public ChunkDecoder {
 public:
  Decoder(const Plan& plan, std::int64_t first, const TensorView& out)
      : plan_(plan), tile_(plan.field.tile), values_(plan.field, out, first) {}

  bool decode(std::int64_t number, Chunk chunk) override {
    values_.select(number);
    const bool valid = chunk.descriptor == verbatim_descriptor ? copy_verbatim(chunk)
                                                               : decode_coded(number, chunk);
    if (valid) values_.store();
    return valid;
  }

 private:
  bool copy_verbatim(Chunk chunk) {
    const Box& box = values_.box();
    if (std::ssize(chunk.words) != verbatim_words(box.count() * values_.value_bytes()))
      return false;
    const std::byte* packed = std::as_bytes(chunk.words).data();
    for_each_row(box, [&](Point start) {
      std::memcpy(values_.at(start), packed + values_.bytes(box.place(start)),
                  values_.bytes(box.width));
    });
    return true;
  }

  bool decode_coded(std::int64_t number, Chunk chunk) {
    const Box& box = values_.box();
    const Word* words = chunk.words.data();
    Word* codes = codes_.at.data();
    const auto parts =
        ChunkParts::find(chunk.descriptor, words, static_cast<int>(chunk.words.size()),
                         run_words(values_.value_bytes()), box.groups());
    if (!parts.valid || !decode_groups(plan_.level, words, parts, box.groups(), codes,
                                       values_.prefetcher(number))) {
      return false;
    }
    if (!is_gapless(tile_, box)) spread_rows();
    undo_prediction(codes, tile_, end_of(tile_, box), parts.descriptor.predictor);
    const Grid& grid = parts.descriptor.binary_grid ? plan_.binary_grid : plan_.grid;
    restore(plan_.dtype, codes, parts.origin, grid.step, tile_, box, values_.rows());
    return with_element(plan_.dtype, [&]<class E>(E) {
      return write_runs<typename E::Bits>(words + parts.groups_words, parts.runs);
    });
  }

  /// Moves packed rows to their positions in the tile, the last one first.
  void spread_rows() {
    const Box& box = values_.box();
    for (int row = box.height * box.depth - 1; row > 0; --row) {
      const Point start{0, row % box.height, row / box.height};
      std::memmove(&codes_.at[tile_.position(start)], &codes_.at[box.place(start)],
                   sizeof(Word) * box.width);
    }
  }

  template <class Bits>
  bool write_runs(const Word* run, int count) {
    for (int i = 0; i < count; ++i, run += run_words(sizeof(Bits))) {
      if (!is_valid_run(tile_, values_.box(), run[0])) return false;
      Bits bits = 0;
      std::memcpy(&bits, run + 1, sizeof bits);
      std::byte* first = values_.at(tile_.point(run_position(run[0])));
      for (int lane = 0, length = run_length(run[0]); lane < length; ++lane) {
        std::memcpy(first + lane * sizeof bits, &bits, sizeof bits);
      }
    }
    return true;
  }

  const Plan& plan_;
  Tile tile_;
  TileBuffer values_;
  TileWords codes_;
};

Workload workload(const Plan& plan, std::int64_t chunks, int threads) {
  return {chunks, tile_values * info(plan.dtype).bytes, threads};
}

}  // namespace

std::uint64_t encode_lossy(const Plan& plan, const TensorView& values, std::byte* index,
                           int threads) {
  return write_chunks(workload(plan, plan.field.chunks(), threads), plan.header_checksum, index,
                      [&] { return std::make_unique<Encoder>(plan, values); });
}

std::optional<std::int64_t> decode_lossy(const Plan& plan, const Body& body, std::int64_t first,
                                         const TensorView& out, int threads) {
  const ChunkRange chunks = plan.field.chunks_around(first, out.count());
  return read_chunks(workload(plan, chunks.count, threads), chunks.first, plan.header_checksum,
                     body, [&] { return std::make_unique<Decoder>(plan, first, out); });
}

}  // namespace plait::codec::cpu
