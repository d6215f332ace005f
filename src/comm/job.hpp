#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "plait/comm/engine.hpp"
#include "plait/comm/work.hpp"

namespace plait::comm {

/// What a `Work` refers to.
class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  /// Returns when the job is `settled`, lending this thread to it meanwhile.
  virtual void drive(Timeout timeout) = 0;

  /// Moves the job along, if that needs no waiting.
  virtual void nudge() {}

  [[nodiscard]] bool done() const { return state_.load(std::memory_order_acquire) != State::open; }

  /// Done, and its callbacks have run; inside one of them, done is enough.
  [[nodiscard]] bool settled() const {
    const State state = state_.load(std::memory_order_acquire);
    return state == State::settled ||
           (state == State::done && finisher_ == std::this_thread::get_id());
  }

  [[nodiscard]] std::exception_ptr error() const { return done() ? error_ : nullptr; }

  void then(Work::Callback callback);
  void finish(std::exception_ptr error) noexcept;

  int source = any_source;

 private:
  enum class State : std::uint8_t { open, done, settled };

  std::atomic<State> state_{State::open};
  std::thread::id finisher_;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::vector<Work::Callback> callbacks_;
};

}  // namespace plait::comm
