#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "c10d/compat.hpp"
#include "c10d/waiter_pool.hpp"
#include "plait/comm/engine.hpp"

namespace plait::pytorch {

/// A Gloo wait that expires closes every connection of its group, and Plait has its own deadlines.
/// Gloo adds this to a clock in nanoseconds, which a much larger value would overflow.
inline constexpr std::chrono::years never{50};

/// Another c10d backend's connections, and what it takes to notice that one is dead. Thread-safe.
class Connections {
 public:
  /// The one above is for this class's own receives, which nobody sends to.
  static constexpr int max_tag = std::numeric_limits<int>::max() - 1;

  explicit Connections(c10::intrusive_ptr<c10d::Backend> backend) : backend_(std::move(backend)) {}
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;
  ~Connections();

  [[nodiscard]] const c10d::Backend& backend() const { return *backend_; }

  WorkPtr post(const Engine::Message& message);

  /// Runs a `task` that waits for posted messages. It must not throw.
  void wait_in_background(std::function<void()> task) { waiters_.run(std::move(task)); }

  /// Ends the wait for `work`.
  void cancel(c10d::Work& work) noexcept;

  /// Whether the connection to a rank that was received from has been closed for a while. Gloo
  /// never ends a receive that was half done by then. The first call starts a thread to watch.
  bool has_closed(int peer);

  /// Closes all connections soon. A send that was given up blocks its own, so the peer may never
  /// be told why, but it notices this.
  void hang_up() noexcept;

 private:
  using Clock = std::chrono::steady_clock;

  /// A receive that fails when its connection closes.
  struct Sentinel {
    WorkPtr work;
    bool watched = false;
    std::optional<Clock::time_point> failed_at;
  };

  WorkPtr post_locked(const Engine::Message& message);
  WorkPtr post_unanswered(int peer);

  c10::intrusive_ptr<c10d::Backend> backend_;
  std::mutex mutex_;  ///< A c10d backend takes calls from one thread at a time.
  std::byte never_sent_{};
  std::map<int, Sentinel> sentinels_;
  WorkPtr hang_up_;
  WaiterPool waiters_;  ///< Last, since its threads use the rest.
};

}  // namespace plait::pytorch
