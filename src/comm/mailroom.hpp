#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "comm/sorter.hpp"

namespace plait::comm {

/// A group's sends and receives. Any thread that waits moves all of them, and a background thread
/// does while none waits.
class Mailroom : public std::enable_shared_from_this<Mailroom> {
 public:
  explicit Mailroom(std::shared_ptr<Group> group) : group_(std::move(group)), sorter_(*group_) {}

  struct Request {
    const TensorView& tensor;
    int peer;
    std::int64_t tag;
    bool is_send;
    const Compression* compression = nullptr;
  };

  /// Returns the peer.
  int run(const Request& request, Timeout timeout);
  std::shared_ptr<Job> start(const Request& request);

  /// Takes in what has come, so that a long collective hears of failures and holds no sender up.
  void check();

  /// Waits until no peer needs this rank.
  void flush();

  /// Ends the background thread and cancels the open letters.
  void stop();

 private:
  class Posted;
  class MailWatch;

  void check_request(const Request& request) const;
  std::shared_ptr<Letter> post(const Request& request);
  template <class Action>
  void sort(Action action);
  void progress();
  void wait(Letter& letter, Timeout timeout, bool fails_group);
  void work();

  std::shared_ptr<Group> group_;

  std::mutex mutex_;
  Sorter sorter_;
  std::atomic<bool> stopped_{false};
  std::atomic<std::thread::id> sorting_thread_;
  std::atomic<std::size_t> open_{0};
  std::atomic<std::uint64_t> started_{0};
  std::atomic<int> waiters_{0};
  shm::Bell work_bell_;
  std::thread worker_;
};

}  // namespace plait::comm
