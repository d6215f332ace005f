#pragma once

#include <atomic>
#include <cstdint>

#include "core/interrupt.hpp"

namespace plait::shm {

/// Wakes whoever sleeps on it, in any process. Zeroed memory is a valid bell.
class Bell {
 public:
  /// Call it after the store that sleepers wait for. With no sleeper it is one load, and no fence:
  /// a ring that overtakes that store can be missed, which costs the sleeper one short nap.
  void ring() noexcept {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if ((word_.load(std::memory_order_relaxed) & armed) != 0) wake();
  }

 private:
  friend class Backoff;
  static constexpr std::uint32_t armed = 1;  // The other bits count the rings.

  void wake() noexcept;

  std::atomic<std::uint32_t> word_{0};
};

/// How a wait spends its time once spinning has not helped.
struct Pace {
  Seconds yield_for;
  Seconds longest_nap = check_interval;
  bool polling = false;  ///< No bell will ring, so naps grow slowly with the time waited.
  Seconds spin_for{};    ///< If set, the waiter has a core of its own, and need not give it away.
};

/// The pauses of one wait. The caller tests its condition after each.
class Backoff {
 public:
  Backoff(Bell& bell, Pace pace) : bell_(bell), pace_(pace), start_(Clock::now()) {}

  void pause();

 private:
  Bell& bell_;
  Pace pace_;
  Clock::time_point start_;
  std::uint32_t armed_word_ = 0;
  bool just_armed_ = false;
};

inline void relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb" ::: "memory");
#endif
}

}  // namespace plait::shm
