#include "shm/bell.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <ctime>

namespace plait::shm {
namespace {

constexpr Seconds short_nap{0.001};

/// A yield hands a busy thread its whole time slice, however low its priority, while a sleeper gets
/// the core back when it is woken. So after such a yield, a thread that is meant to have a core of
/// its own sleeps instead for a while.
constexpr Seconds costly_yield{0.0007};
constexpr std::chrono::milliseconds yield_ban{200};
thread_local Clock::time_point yields_resume;

}  // namespace

void Bell::wake() noexcept {
  std::uint32_t word = word_.load();
  if ((word & armed) != 0 && word_.compare_exchange_strong(word, word + 1)) {
    syscall(SYS_futex, &word_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  }
}

void Backoff::pause() {
  const auto now = Clock::now();
  const Seconds waited = now - start_;
  const bool has_own_core = pace_.spin_for > Seconds::zero();
  if (waited < pace_.yield_for && (now >= yields_resume || !has_own_core)) {
    sched_yield();
    if (const auto after = Clock::now(); has_own_core && after - now > costly_yield)
      yields_resume = after + yield_ban;
    return;
  }
  if (waited < pace_.spin_for) return relax();
  if (bell_.word_.load() != armed_word_ || armed_word_ == 0) {
    armed_word_ = bell_.word_.fetch_or(Bell::armed) | Bell::armed;
    just_armed_ = true;
    return;
  }
  Seconds nap = just_armed_ ? short_nap : pace_.longest_nap;
  if (pace_.polling) nap = std::min(waited / 32, pace_.longest_nap);
  just_armed_ = false;
  const auto nanoseconds = std::chrono::ceil<std::chrono::nanoseconds>(nap).count();
  const timespec length{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
  syscall(SYS_futex, &bell_.word_, FUTEX_WAIT, armed_word_, &length, nullptr, 0);
}

}  // namespace plait::shm
