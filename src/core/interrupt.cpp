#include "core/interrupt.hpp"

#include <pthread.h>

#include <atomic>
#include <csignal>

#include "core/fail.hpp"

namespace plait {
namespace {

std::atomic<InterruptHook> interrupt_hook{nullptr};
thread_local bool is_own_thread = false;

/// A new thread inherits the mask, so no signal can reach it before it could block them itself.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

void set_interrupt_hook(InterruptHook hook) noexcept { interrupt_hook = hook; }

void poll_interrupt() {
  const InterruptHook hook = interrupt_hook;
  if (hook != nullptr && !is_own_thread) hook();
}

std::thread start_thread(const char* name, std::function<void()> body) {
  const BlockedSignals blocked;
  return std::thread([name, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    is_own_thread = true;
    body();
  });
}

bool on_own_thread() noexcept { return is_own_thread; }

void join_thread(std::thread& thread) {
  if (thread.get_id() == std::this_thread::get_id()) thread.detach();
  if (thread.joinable()) thread.join();
}

Seconds checked_timeout(Seconds timeout) {
  if (!(timeout.count() > 0)) {
    fail(ErrorCode::invalid_argument, "a timeout must be positive, not {} s", timeout.count());
  }
  return timeout;
}

}  // namespace plait
