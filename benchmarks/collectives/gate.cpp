#include "gate.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <system_error>

namespace plait::bench {
namespace {

// Long enough for every rank to learn the starting time before it comes.
constexpr Nanoseconds notice = 2'000;
constexpr Nanoseconds patience = 20'000;

// Two cache lines, because prefetchers fetch pairs.
struct alignas(128) Word {
  std::atomic<std::int64_t> value;
};

}  // namespace

struct Gate::Slot {
  // A rank can be one meeting ahead of another, so meetings take turns.
  std::array<Word, 2> arrivals;
  Word volleys;
};

Nanoseconds now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Gate::Gate(const std::filesystem::path& file, Peer& peer, bool crowded)
    : peer_(peer), rank_(peer.rank()), size_(peer.size()), crowded_(crowded) {
  const int descriptor = ::open(file.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), file);
  void* memory =
      mmap(nullptr, size_ * sizeof(Slot), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  const int error = errno;
  ::close(descriptor);
  if (memory == MAP_FAILED) throw std::system_error(error, std::generic_category(), file);
  slots_ = static_cast<Slot*>(memory);
}

Gate::~Gate() { munmap(slots_, size_ * sizeof(Slot)); }

Nanoseconds Gate::open() {
  const Nanoseconds start = close() + notice;
  while (now() < start) {
  }
  return start;
}

Nanoseconds Gate::close() {
  // Each arrival is later than the last meeting, which tells it from a stale one.
  const Nanoseconds previous = latest_;
  const Nanoseconds arrival = std::max(now(), previous + 1);
  phase_ ^= 1U;
  slots_[rank_].arrivals[phase_].value.store(arrival, std::memory_order_release);
  for (int rank = 0; rank < size_; ++rank) {
    const auto& word = slots_[rank].arrivals[phase_].value;
    while (word.load(std::memory_order_acquire) <= previous) {
      if (now() - arrival > patience) peer_.progress();
      if (crowded_) sched_yield();
    }
    latest_ = std::max(latest_, word.load(std::memory_order_relaxed));
  }
  return latest_;
}

Nanoseconds Gate::round_trip() {
  if (crowded_) return 0;
  close();
  if (rank_ > 1) return 0;
  constexpr int volleys = 8;
  auto& mine = slots_[rank_].volleys.value;
  const auto& theirs = slots_[1 - rank_].volleys.value;
  std::array<Nanoseconds, 5> times{};
  for (auto& time : times) {
    const Nanoseconds start = now();
    for (int volley = 0; volley < volleys; ++volley) {
      // Rank 0 serves, and rank 1 answers.
      while (theirs.load(std::memory_order_relaxed) < volleys_ + rank_) {
      }
      mine.store(++volleys_, std::memory_order_relaxed);
    }
    time = (now() - start) / volleys;
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace plait::bench
