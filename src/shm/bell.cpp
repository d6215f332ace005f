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

}  // namespace

void Bell::wake() noexcept {
  std::uint32_t word = word_.load();
  if ((word & armed) != 0 && word_.compare_exchange_strong(word, word + 1)) {
    syscall(SYS_futex, &word_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  }
}

void Backoff::pause() {
  const Seconds waited = Clock::now() - start_;
  if (waited < pace_.yield_for) {
    sched_yield();
    return;
  }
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
