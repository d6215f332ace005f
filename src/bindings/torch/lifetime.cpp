#include "bindings/torch/lifetime.hpp"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "c10d/group.hpp"

namespace plait::bindings {
namespace {

using pytorch::Group;

/// A future that is still pending this long after Ctrl-C fails, with its group.
constexpr std::chrono::milliseconds interrupt_grace{400};

/// Python ends a thread that asks for the GIL while it finalises, and inside a C++ call that aborts
/// the process. So threads whose waits we ended get this long to return to Python.
constexpr std::chrono::milliseconds return_grace{100};

sem_t interrupts;
void (*python_handler)(int) = nullptr;
pid_t relaying_process = 0;

void on_interrupt(int signal) {
  sem_post(&interrupts);
  python_handler(signal);
}

void abort_stalled_groups() {
  std::vector<std::pair<std::weak_ptr<Group>, std::uint64_t>> awaited;
  for (const auto& group : Group::all()) awaited.emplace_back(group, group->futures.begun);
  std::this_thread::sleep_for(interrupt_grace);
  for (const auto& [entry, futures] : awaited) {
    if (const auto group = entry.lock(); group && group->futures.ended < futures) {
      group->communicator().abort("it was interrupted");
    }
  }
}

}  // namespace

void relay_interrupts() {
  if (std::exchange(relaying_process, getpid()) != getpid()) {
    sem_init(&interrupts, 0, 0);
    std::thread([] {
      pthread_setname_np(pthread_self(), "plait-sigint");
      while (true) {
        if (sem_wait(&interrupts) == 0) abort_stalled_groups();
      }
    }).detach();
  }
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  const bool plain_handler = (action.sa_flags & SA_SIGINFO) == 0 && action.sa_handler != SIG_DFL &&
                             action.sa_handler != SIG_IGN;
  // Only ever Python's own handler: another library's may already call ours.
  if (!plain_handler || (python_handler != nullptr && action.sa_handler != python_handler)) return;
  python_handler = std::exchange(action.sa_handler, &on_interrupt);
  sigaction(SIGINT, &action, nullptr);
}

void leave_busy_groups() {
  bool any_busy = false;
  for (const auto& group : Group::all()) {
    if (group->calls.idle() && group->receives.idle()) continue;
    group->leave();
    any_busy = true;
  }
  if (any_busy) std::this_thread::sleep_for(return_grace);
}

void leave_all_groups() {
  for (const auto& group : Group::all()) group->leave();
}

}  // namespace plait::bindings
