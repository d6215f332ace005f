#pragma once

#include <cstdint>
#include <functional>
#include <utility>

namespace plait::shm {

/// A file descriptor that a forked child closes at once. A socket left open in a child would hide
/// its parent's death from the peers.
class Descriptor {
 public:
  Descriptor() = default;

  /// Calls `open`, which must not block, with forks held off. Empty if it returns -1.
  static Descriptor from(const std::function<int()>& open);

  Descriptor(Descriptor&& other) noexcept { *this = std::move(other); }
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    std::swap(generation_, other.generation_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
  unsigned generation_ = 0;
};

/// Counts the forks that led to this process since the library was loaded.
unsigned fork_generation() noexcept;

/// Not 0, and not guessable.
std::uint64_t random_id();

}  // namespace plait::shm
