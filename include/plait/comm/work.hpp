#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <utility>

#include "plait/core/deadline.hpp"

namespace plait {

namespace comm {
class Job;
}

/// A call that runs in the background. Its tensors must stay alive and untouched until it is done;
/// dropping the handle neither waits nor cancels. Copies share the call. Thread-safe.
class Work {
 public:
  /// Gets the call's error, or null. It must not throw.
  using Callback = std::function<void(const std::exception_ptr&)>;

  explicit Work(std::shared_ptr<comm::Job> job) : job_(std::move(job)) {}

  /// Returns once the call is done and its callbacks have run, and throws its error. When
  /// `timeout` passes first, this throws and the call goes on; so it may after an interrupt.
  void wait(Timeout timeout = {}) const;

  /// Turns true without a wait, also when the call failed.
  [[nodiscard]] bool done() const;

  /// Null unless the call is done and failed.
  [[nodiscard]] std::exception_ptr error() const;

  /// The sender of a receive that is done, otherwise -1.
  [[nodiscard]] int source() const;

  /// Runs `callback` once, on the thread that finishes the call, or now if it is done, and then
  /// destroys it. Collectives that the callback of a collective makes on the same communicator run
  /// at once, ahead of queued ones, so the callback may wait for them.
  void then(Callback callback) const;

 private:
  std::shared_ptr<comm::Job> job_;
};

}  // namespace plait
