#include "codec/cpu/chunks.hpp"

#include <sched.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <vector>

#include "codec/chunk_parts.hpp"
#include "codec/cpu/groups.hpp"

namespace plait::codec::cpu {
namespace {

// A batch stays in a core's own cache while its thread waits to learn where it goes.
constexpr std::size_t batch_bytes = std::size_t{1} << 19;

// Less than this does not pay for starting a thread.
constexpr std::size_t least_bytes_per_thread = std::size_t{1} << 20;

/// A launcher may have pinned this process to a few cores of a large machine.
int own_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

std::uint64_t load_entry(const std::byte* index, std::int64_t chunk) {
  std::uint64_t entry = 0;
  std::memcpy(&entry, index + 8 * chunk, 8);
  return entry;
}

void store_entry(std::byte* index, std::int64_t chunk, std::uint64_t entry) {
  std::memcpy(index + 8 * chunk, &entry, 8);
}

int most_words(const Workload& work) { return verbatim_words(static_cast<int>(work.chunk_bytes)); }

/// Writes chunks one after another, with entries that count from `payload`. Returns their words.
std::uint64_t write_batch(ChunkEncoder& encoder, ChunkRange batch, Word header_checksum,
                          std::byte* index, std::byte* payload) {
  std::uint64_t end = 0;
  for (std::int64_t number = batch.first; number < batch.first + batch.count; ++number) {
    const Chunk chunk = encoder.encode(number);
    const Word checksum = checksum_start(header_checksum, number, chunk.descriptor) +
                          copy_and_sum(payload + 4 * end, chunk.words.data(),
                                       static_cast<int>(chunk.words.size()) - 1);
    end += chunk.words.size();
    std::memcpy(payload + 4 * (end - 1), &checksum, 4);
    store_entry(index, number, index_entry(end, chunk.descriptor));
  }
  return end;
}

/// Gives batches their places in the order of their chunks.
class Placement {
 public:
  std::uint64_t claim(ChunkRange batch, std::uint64_t words) {
    for (std::int64_t next = next_chunk_; next != batch.first; next = next_chunk_) {
      next_chunk_.wait(next);
    }
    const std::uint64_t start = words_;
    words_ += words;
    next_chunk_ = static_cast<int>(batch.first + batch.count);
    next_chunk_.notify_all();
    return start;
  }

  [[nodiscard]] std::uint64_t words() const { return words_; }

 private:
  std::atomic<int> next_chunk_ = 0;
  std::uint64_t words_ = 0;
};

/// Works on its own copy of a chunk, so that nothing can change between checking and decoding.
class ChunkReader {
 public:
  ChunkReader(const Body& body, Word header_checksum, int most_words)
      : body_(body),
        header_checksum_(header_checksum),
        most_words_(most_words),
        words_(std::make_unique_for_overwrite<Word[]>(most_words + spare_words)) {}

  std::optional<Chunk> read(std::int64_t number) {
    const std::uint64_t entry = load_entry(body_.index, number);
    const std::uint64_t start = number == 0 ? 0 : entry_end(load_entry(body_.index, number - 1));
    const int size = chunk_size(start, entry, body_.words, most_words_);
    if (size == 0) return std::nullopt;
    const std::byte* stored = body_.payload() + 4 * start;
    const Word checksum = checksum_start(header_checksum_, number, entry_descriptor(entry)) +
                          copy_and_sum(words_.get(), stored, size - 1);
    if (std::memcmp(&checksum, stored + std::ptrdiff_t{4} * (size - 1), 4) != 0)
      return std::nullopt;
    std::fill_n(&words_[size - 1], 1 + spare_words, 0);
    return Chunk{{words_.get(), static_cast<std::size_t>(size)}, entry_descriptor(entry)};
  }

 private:
  Body body_;
  Word header_checksum_;
  int most_words_;
  std::unique_ptr<Word[]> words_;
};

}  // namespace

int Workload::threads() const {
  const std::size_t useful = chunks * chunk_bytes / least_bytes_per_thread;
  if (useful < 2 || most_threads == 1) return 1;
  const std::size_t allowed = most_threads > 0 ? most_threads : own_cores();
  return static_cast<int>(std::clamp<std::size_t>(allowed, 1, useful));
}

std::int64_t Workload::batch_chunks() const {
  return static_cast<std::int64_t>(batch_bytes / chunk_bytes);
}

std::optional<ChunkRange> Batches::take() {
  const std::int64_t first = next_.fetch_add(size_, std::memory_order_relaxed);
  if (first >= chunks_) return std::nullopt;
  return ChunkRange{first, std::min(size_, chunks_ - first)};
}

void run_on_threads(int threads, const std::function<void()>& task) {
  std::vector<std::future<void>> others;
  for (int i = 1; i < threads; ++i) others.push_back(std::async(std::launch::async, task));
  task();
  for (auto& other : others) other.get();
}

std::uint64_t write_chunks(const Workload& work, Word header_checksum, std::byte* index,
                           const std::function<std::unique_ptr<ChunkEncoder>()>& make_encoder) {
  std::byte* payload = index + 8 * work.chunks;
  const int threads = work.threads();
  if (threads == 1) {
    return write_batch(*make_encoder(), {0, work.chunks}, header_checksum, index, payload);
  }
  Batches batches(work);
  Placement placement;
  run_on_threads(threads, [&] {
    // Nothing may throw once a batch is taken, or the other threads would wait for it for ever.
    const auto encoder = make_encoder();
    const auto buffer =
        std::make_unique_for_overwrite<std::byte[]>(4 * work.batch_chunks() * most_words(work));
    while (const auto batch = batches.take()) {
      const std::uint64_t words =
          write_batch(*encoder, *batch, header_checksum, index, buffer.get());
      const std::uint64_t start = placement.claim(*batch, words);
      std::memcpy(payload + 4 * start, buffer.get(), 4 * words);
      for (std::int64_t chunk = batch->first; chunk < batch->first + batch->count; ++chunk) {
        store_entry(index, chunk, load_entry(index, chunk) + start);
      }
    }
  });
  return placement.words();
}

std::optional<std::int64_t> read_chunks(
    const Workload& work, std::int64_t first_chunk, Word header_checksum, const Body& body,
    const std::function<std::unique_ptr<ChunkDecoder>()>& make_decoder) {
  Batches batches(work);
  std::atomic<std::int64_t> damaged = -1;
  run_on_threads(work.threads(), [&] {
    const auto decoder = make_decoder();
    ChunkReader reader(body, header_checksum, most_words(work));
    while (const auto batch = batches.take()) {
      for (std::int64_t i = 0; i < batch->count && damaged < 0; ++i) {
        const std::int64_t number = first_chunk + batch->first + i;
        const auto chunk = reader.read(number);
        if (!chunk || !decoder->decode(number, *chunk)) damaged = number;
      }
    }
  });
  if (damaged < 0) return std::nullopt;
  return damaged;
}

}  // namespace plait::codec::cpu
