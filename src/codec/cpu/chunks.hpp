#pragma once

// The index, the checksums and the threads, which are the same for lossy and lossless chunks.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "codec/backend.hpp"

namespace plait::codec::cpu {

struct Workload {
  std::int64_t chunks;
  std::size_t chunk_bytes;  ///< The most that one holds before it is coded.
  int most_threads;         ///< 0 means one for each core.

  [[nodiscard]] int threads() const;
  [[nodiscard]] std::int64_t batch_chunks() const;
};

/// Hands out the chunks of a workload, in order and a batch at a time, to any number of threads.
class Batches {
 public:
  explicit Batches(const Workload& work) : chunks_(work.chunks), size_(work.batch_chunks()) {}

  std::optional<ChunkRange> take();

 private:
  std::int64_t chunks_;
  std::int64_t size_;
  std::atomic<std::int64_t> next_ = 0;
};

/// The caller's thread is one of them. Rethrows what any of them throws.
void run_on_threads(int threads, const std::function<void()>& task);

struct Chunk {
  std::span<const Word> words;  ///< The last is the place of the checksum.
  Word descriptor;
};

/// Each thread has its own.
class ChunkEncoder {
 public:
  virtual ~ChunkEncoder() = default;
  /// The result lasts until the next call.
  virtual Chunk encode(std::int64_t number) noexcept = 0;
};

/// Each thread has its own.
class ChunkDecoder {
 public:
  virtual ~ChunkDecoder() = default;
  /// The checksum is right. Returns false if the chunk makes no sense even so. A few words beyond
  /// its end may be read.
  virtual bool decode(std::int64_t number, Chunk chunk) = 0;
};

/// Writes a body, and returns the number of words in its chunks.
std::uint64_t write_chunks(const Workload& work, Word header_checksum, std::byte* index,
                           const std::function<std::unique_ptr<ChunkEncoder>()>& make_encoder);

/// Decodes `work.chunks` chunks from `first_chunk` on. Returns the number of a damaged one, if any.
std::optional<std::int64_t> read_chunks(
    const Workload& work, std::int64_t first_chunk, Word header_checksum, const Body& body,
    const std::function<std::unique_ptr<ChunkDecoder>()>& make_decoder);

}  // namespace plait::codec::cpu
