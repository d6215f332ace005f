#include "codec/cpu/lossless.hpp"

#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "codec/cpu/chunks.hpp"
#include "codec/cpu/elements.hpp"

namespace plait::codec::cpu {
namespace {

constexpr int zstd_level = 1;

/// The descriptor of a zstd chunk tells how many bytes pad its last word.
constexpr int padding_shift = 1;

/// Byte `b` of element `i` goes to `planes[b * count + i]`, or comes from there.
template <bool to_planes>
void transpose(const std::byte* __restrict from, std::byte* __restrict to, std::size_t count,
               std::size_t element_bytes) {
  const auto run = [&](std::size_t size) {
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t byte = 0; byte < size; ++byte) {
        const std::size_t packed = i * size + byte;
        const std::size_t planar = byte * count + i;
        to[to_planes ? planar : packed] = from[to_planes ? packed : planar];
      }
    }
  };
  // With a constant size, the compiler uses vectors.
  if (element_bytes == 1) return run(1);
  if (element_bytes == 2) return run(2);
  if (element_bytes == 4) return run(4);
  if (element_bytes == 8) return run(8);
  run(element_bytes);
}

template <class Context>
auto own(Context* context, std::size_t (*release)(Context*)) {
  if (context == nullptr) throw std::bad_alloc();
  return std::unique_ptr<Context, decltype(release)>(context, release);
}

/// What encoder and decoder both keep.
struct Buffers {
  explicit Buffers(const Header& header)
      : element_bytes(header.type.bytes),
        total(header.count()),
        per_chunk(std::min(total, header.chunk_elements())),
        packed(std::make_unique_for_overwrite<std::byte[]>(chunk_bytes())),
        planes(std::make_unique_for_overwrite<std::byte[]>(chunk_bytes())) {}

  [[nodiscard]] std::size_t chunk_bytes() const { return per_chunk * element_bytes; }
  [[nodiscard]] std::int64_t count(std::int64_t chunk) const {
    return std::min(per_chunk, total - chunk * per_chunk);
  }

  std::size_t element_bytes;
  std::int64_t total;
  std::int64_t per_chunk;
  std::unique_ptr<std::byte[]> packed;
  std::unique_ptr<std::byte[]> planes;
};

class Encoder final : public ChunkEncoder {
 public:
  Encoder(const Header& header, const TensorView& values)
      : values_(values),
        buffers_(header),
        words_(std::make_unique_for_overwrite<Word[]>(
            verbatim_words(static_cast<int>(buffers_.chunk_bytes())))) {}

  Chunk encode(std::int64_t number) noexcept override {
    const std::int64_t count = buffers_.count(number);
    const std::size_t bytes = count * buffers_.element_bytes;
    elements(values_, number * buffers_.per_chunk, count).read(buffers_.packed.get());
    transpose<true>(buffers_.packed.get(), buffers_.planes.get(), count, buffers_.element_bytes);
    auto* out = reinterpret_cast<std::byte*>(words_.get());
    const std::optional<std::size_t> coded = squeeze(count, out, (bytes - 1) / 4 * 4);
    if (!coded) std::memcpy(out, buffers_.packed.get(), bytes);
    const std::size_t size = coded.value_or(bytes);
    const Word padding = (4 - size % 4) % 4;
    std::memset(out + size, 0, padding);
    return {{words_.get(), (size + padding) / 4 + 1},
            coded ? padding << padding_shift : verbatim_descriptor};
  }

 private:
  /// A frame for each plane, as their statistics differ, unless the planes are too short for that.
  std::optional<std::size_t> squeeze(std::size_t count, std::byte* out, std::size_t room) {
    const std::size_t bytes = count * buffers_.element_bytes;
    const std::size_t frame = count < 256 ? bytes : count;
    std::size_t size = 0;
    for (std::size_t first = 0; first < bytes; first += frame) {
      const std::size_t written = ZSTD_compressCCtx(context_.get(), out + size, room - size,
                                                    &buffers_.planes[first], frame, zstd_level);
      if (ZSTD_isError(written) != 0) return std::nullopt;
      size += written;
    }
    return size;
  }

  const TensorView& values_;
  Buffers buffers_;
  std::unique_ptr<Word[]> words_;
  decltype(own(ZSTD_createCCtx(), ZSTD_freeCCtx)) context_ = own(ZSTD_createCCtx(), ZSTD_freeCCtx);
};

class Decoder final : public ChunkDecoder {
 public:
  Decoder(const Header& header, std::int64_t first, const TensorView& out)
      : first_(first), out_(out), buffers_(header) {}

  bool decode(std::int64_t number, Chunk chunk) override {
    const std::int64_t count = buffers_.count(number);
    const std::byte* packed = unpack(chunk, count);
    if (packed == nullptr) return false;
    const std::int64_t start = number * buffers_.per_chunk;
    const std::int64_t from = std::max(start, first_);
    const std::int64_t end = std::min(start + count, first_ + out_.count());
    elements(out_, from - first_, end - from)
        .write(packed + (from - start) * buffers_.element_bytes);
    return true;
  }

 private:
  const std::byte* unpack(Chunk chunk, std::size_t count) {
    const auto stored = std::as_bytes(chunk.words.first(chunk.words.size() - 1));
    const std::size_t bytes = count * buffers_.element_bytes;
    if (chunk.descriptor == verbatim_descriptor) {
      return stored.size() == divide_up<std::size_t>(bytes, 4) * 4 ? stored.data() : nullptr;
    }
    const Word padding = chunk.descriptor >> padding_shift & 3;
    if (chunk.descriptor != padding << padding_shift || stored.empty() ||
        ZSTD_decompressDCtx(context_.get(), buffers_.planes.get(), bytes, stored.data(),
                            stored.size() - padding) != bytes) {
      return nullptr;
    }
    transpose<false>(buffers_.planes.get(), buffers_.packed.get(), count, buffers_.element_bytes);
    return buffers_.packed.get();
  }

  std::int64_t first_;
  const TensorView& out_;
  Buffers buffers_;
  decltype(own(ZSTD_createDCtx(), ZSTD_freeDCtx)) context_ = own(ZSTD_createDCtx(), ZSTD_freeDCtx);
};

Workload workload(const Header& header, std::int64_t chunks, int threads) {
  const std::size_t elements = std::min(header.count(), header.chunk_elements());
  return {chunks, elements * header.type.bytes, threads};
}

}  // namespace

std::uint64_t encode_lossless(const Header& header, const TensorView& values, std::byte* index,
                              int threads) {
  return write_chunks(workload(header, header.chunks(), threads), header.checksum, index,
                      [&] { return std::make_unique<Encoder>(header, values); });
}

std::optional<std::int64_t> decode_lossless(const Header& header, const Body& body,
                                            std::int64_t first, const TensorView& out,
                                            int threads) {
  const std::int64_t first_chunk = first / header.chunk_elements();
  const std::int64_t end_chunk = divide_up(first + out.count(), header.chunk_elements());
  return read_chunks(workload(header, end_chunk - first_chunk, threads), first_chunk,
                     header.checksum, body,
                     [&] { return std::make_unique<Decoder>(header, first, out); });
}

}  // namespace plait::codec::cpu
