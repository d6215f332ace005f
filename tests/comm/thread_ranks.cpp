#include "comm/thread_ranks.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <barrier>
#include <cstring>
#include <list>
#include <mutex>
#include <thread>

namespace plait {
namespace {

class MemoryTransfer;

/// A message moves only when both ends have posted it, which is the least an engine may do.
struct Switchboard {
  struct Posted {
    Engine::Message message;
    int rank;
    MemoryTransfer* transfer;
  };

  explicit Switchboard(std::size_t ranks)
      : slots(ranks), meeting(static_cast<std::ptrdiff_t>(ranks)) {}

  std::mutex mutex;
  std::list<Posted> posted;
  std::vector<std::string> slots;
  std::barrier<> meeting;
};

class MemoryTransfer final : public Transfer {
 public:
  MemoryTransfer(Switchboard& board, int rank, std::span<const Engine::Message> messages,
                 std::function<void()> on_done)
      : board_(board), unfinished_(messages.size()), on_done_(std::move(on_done)) {
    const std::scoped_lock lock(board.mutex);
    for (const Engine::Message& message : messages) post({message, rank, this});
  }
  MemoryTransfer(const MemoryTransfer&) = delete;
  MemoryTransfer& operator=(const MemoryTransfer&) = delete;
  ~MemoryTransfer() override {
    const std::scoped_lock lock(board_.mutex);
    board_.posted.remove_if([&](const auto& entry) { return entry.transfer == this; });
  }

  bool test() override { return unfinished_ == 0; }

  [[nodiscard]] std::vector<int> waiting_for() const override {
    const std::scoped_lock lock(board_.mutex);
    std::vector<int> peers;
    for (const auto& entry : board_.posted) {
      if (entry.transfer == this) peers.push_back(entry.message.peer);
    }
    return peers;
  }

 private:
  void post(const Switchboard::Posted& own) {
    const bool sending = own.message.direction == Engine::Message::Direction::send;
    for (auto other = board_.posted.begin(); other != board_.posted.end(); ++other) {
      const auto& [send, receive] =
          sending ? std::tie(own, std::as_const(*other)) : std::tie(std::as_const(*other), own);
      if (other->message.direction == own.message.direction ||
          send.message.tag != receive.message.tag || send.message.peer != receive.rank ||
          (receive.message.peer != send.rank && receive.message.peer != any_source)) {
        continue;
      }
      ASSERT_LE(send.message.bytes, receive.message.bytes);
      std::memcpy(receive.message.data, send.message.data, send.message.bytes);
      for (MemoryTransfer* transfer : {this, other->transfer}) {
        if (--transfer->unfinished_ == 0) transfer->on_done_();
      }
      board_.posted.erase(other);
      return;
    }
    board_.posted.push_back(own);
  }

  Switchboard& board_;
  std::atomic<std::size_t> unfinished_;
  std::function<void()> on_done_;
};

class MemoryEngine final : public Engine {
 public:
  MemoryEngine(Switchboard& board, int rank) : board_(board), rank_(rank) {}

  [[nodiscard]] const Traits& traits() const override { return traits_; }
  std::unique_ptr<Transfer> start(std::span<const Message> messages,
                                  std::function<void()> on_done) override {
    return std::make_unique<MemoryTransfer>(board_, rank_, messages, std::move(on_done));
  }

 private:
  Switchboard& board_;
  int rank_;
  Traits traits_{"memory", 1 << 20, false, true};
};

class ThreadBootstrap final : public Bootstrap {
 public:
  ThreadBootstrap(Switchboard& board, const std::vector<int>& hosts, int rank)
      : board_(board), hosts_(hosts), rank_(rank) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return static_cast<int>(hosts_.size()); }

  std::vector<std::string> allgather(const std::string& mine, Seconds /*timeout*/) override {
    board_.slots[rank_] = mine;
    board_.meeting.arrive_and_wait();
    std::vector<std::string> all = board_.slots;
    board_.meeting.arrive_and_wait();
    // The first round has the rank's socket address at byte 8; a wrong one is another host.
    for (std::size_t other = 0; first_round_ && other < all.size(); ++other) {
      if (hosts_[other] != hosts_[rank_]) all[other][8] ^= 1;
    }
    first_round_ = false;
    return all;
  }

  std::shared_ptr<Engine> make_engine() override {
    return std::make_shared<MemoryEngine>(board_, rank_);
  }

 private:
  Switchboard& board_;
  const std::vector<int>& hosts_;
  int rank_;
  bool first_round_ = true;
};

}  // namespace

void run_on_threads(const std::vector<int>& hosts,
                    const std::function<void(const Communicator&)>& body) {
  Switchboard board(hosts.size());
  std::vector<std::jthread> threads;
  threads.reserve(hosts.size());
  for (int rank = 0; rank < std::ssize(hosts); ++rank) {
    threads.emplace_back([&, rank] {
      ThreadBootstrap bootstrap(board, hosts, rank);
      try {
        body(Communicator::connect(bootstrap, Seconds(60)));
      } catch (const Error& error) {
        ADD_FAILURE() << "rank " << rank << ": " << error.what();
      }
    });
  }
}

}  // namespace plait
