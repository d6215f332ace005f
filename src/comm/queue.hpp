#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "comm/executor.hpp"
#include "comm/job.hpp"

namespace plait::comm {

/// Keeps a group's collectives in order. Whichever thread holds the turn runs the next one: a
/// blocking caller, a caller that waits for a `Work`, or else the background thread. So a call
/// changes threads only when it really runs in the background.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  explicit Queue(std::shared_ptr<Group> group) : group_(std::move(group)), executor_(*group_) {}

  void run(const Arguments& call);
  std::shared_ptr<Job> start(Collective call, std::function<void()> prepare);

  /// Waits until nothing is queued or running.
  void flush();

  /// Ends the background thread. If a collective is unfinished, this fails the group.
  void stop();

  [[nodiscard]] const Executor& executor() const { return executor_; }

 private:
  class Task;
  class Turn;

  [[nodiscard]] bool has_turn() const {
    return holder_.load(std::memory_order_relaxed) == std::this_thread::get_id();
  }
  void refuse_reentry() const;
  void run_task(Task& task);
  bool run_next();
  /// False if `timeout` passes first.
  bool wait_until(const std::function<bool()>& condition, Timeout timeout);
  [[nodiscard]] std::string describe_timeout(std::string_view action, Seconds timeout) const;
  void work();

  std::shared_ptr<Group> group_;

  std::atomic<std::thread::id> holder_;
  // These belong to the holder of the turn.
  Executor executor_;
  Plan plan_;
  bool in_callback_ = false;

  std::mutex mutex_;
  std::deque<std::shared_ptr<Task>> tasks_;
  std::atomic<std::size_t> queued_{0};
  std::atomic<std::size_t> unfinished_{0};
  std::atomic<bool> stopping_{false};
  shm::Bell work_bell_;
  shm::Bell turn_bell_;
  std::thread worker_;
};

}  // namespace plait::comm
