#include <algorithm>
#include <cstring>

#include "comm/launch.hpp"
#include "comm/topology.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "shm/socket.hpp"

namespace plait::comm {
namespace {

constexpr Seconds retry_interval{0.002};
constexpr std::size_t largest_message = std::size_t{64} * 1024;

/// Rank 0 knows who is missing, so the others give it time to say so.
constexpr Seconds courtesy{0.3};

struct Introduction {
  int rank;
  int size;
};

/// Each message from rank 0 begins with a byte: 0 before the result, or else an error's code.
class SocketBootstrap final : public Bootstrap {
 public:
  SocketBootstrap(std::string job, int rank, int size)
      : job_(std::move(job)), rank_(rank), size_(size), links_(rank == 0 ? size : 1) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  std::vector<std::string> allgather(const std::string& mine, Seconds timeout) override {
    start_ = Clock::now();
    timeout_ = timeout;
    const std::string all = rank_ == 0 ? lead(mine) : follow(mine);
    std::vector<std::string> parts;
    for (std::size_t at = 1; at < all.size(); at += mine.size()) {
      parts.push_back(all.substr(at, mine.size()));
    }
    return parts;
  }

 private:
  std::string lead(const std::string& mine) {
    try {
      if (!admitted_) admit();
      std::string all = '\0' + mine;
      for (int rank = 1; rank < size_; ++rank) all += receive(links_[rank], rank, timeout_);
      tell_all(all);
      return all;
    } catch (const Error& error) {
      tell_all(static_cast<char>(error.code()) + std::string(error.code() == ErrorCode::interrupted
                                                                 ? "rank 0 was interrupted"
                                                                 : error.what()));
      throw;
    }
  }

  void admit() {
    const shm::Socket listener = shm::Socket::listen(job_);
    if (!listener) {
      fail(
          ErrorCode::invalid_argument,
          "another rank 0 of this job is starting on this host; give each job its own MASTER_PORT");
    }
    for (std::vector<int> absent = missing(); !absent.empty(); absent = missing()) {
      check_time(absent, timeout_);
      if (!listener.wait_readable(check_interval)) continue;
      shm::Socket caller = listener.accept();
      if (!caller) continue;
      const std::string text = receive(caller, absent[0], timeout_);
      Introduction who{};
      std::memcpy(&who, text.data(), std::min(text.size(), sizeof who));
      const bool fits = who.size == size_ && who.rank > 0 && who.rank < size_ && !links_[who.rank];
      (fits ? links_[who.rank] : links_[0]) = std::move(caller);
      if (fits) continue;
      fail(ErrorCode::mismatch,
           "a process joined as rank {} of {}, but the job has {} ranks, each started once",
           who.rank, who.size, size_);
    }
    admitted_ = true;
  }

  [[nodiscard]] std::vector<int> missing() const {
    std::vector<int> ranks;
    for (int rank = 1; rank < size_; ++rank) {
      if (!links_[rank]) ranks.push_back(rank);
      if (links_[rank] && links_[rank].hung_up()) lose(rank);
    }
    return ranks;
  }

  std::string follow(const std::string& mine) {
    shm::Socket& leader = links_[0];
    while (!leader) {
      leader = shm::Socket::connect(job_);
      if (leader) {
        const Introduction who{rank_, size_};
        leader.send(std::as_bytes(std::span(&who, 1)));
      } else {
        check_time({0}, timeout_);
        std::this_thread::sleep_for(
            std::clamp<Seconds>((Clock::now() - start_) / 16, retry_interval, check_interval));
      }
    }
    leader.send(std::as_bytes(std::span(mine)));
    std::string reply = receive(leader, 0, timeout_ + courtesy);
    if (reply[0] != '\0') throw Error(static_cast<ErrorCode>(reply[0]), reply.substr(1));
    return reply;
  }

  void tell_all(const std::string& message) const {
    for (const shm::Socket& link : links_) {
      if (link) link.send(std::as_bytes(std::span(message)));
    }
  }

  [[nodiscard]] std::string receive(const shm::Socket& link, int from, Seconds limit) const {
    while (!link.wait_readable(check_interval)) check_time({from}, limit);
    std::string message(largest_message, '\0');
    message.resize(link.receive(std::as_writable_bytes(std::span(message))));
    if (message.empty()) lose(from);
    return message;
  }

  [[noreturn]] static void lose(int rank) {
    fail(ErrorCode::peer_lost, "rank {} went away while the group formed", rank);
  }

  void check_time(const std::vector<int>& awaited, Seconds limit) const {
    poll_interrupt();
    if (Clock::now() - start_ < limit) return;
    fail(ErrorCode::timeout, "timed out after {:g} s waiting for {} to join on this host",
         timeout_.count(), name_ranks(awaited));
  }

  std::string job_;
  int rank_;
  int size_;
  std::vector<shm::Socket> links_;
  bool admitted_ = false;
  Clock::time_point start_;
  Seconds timeout_{};
};

}  // namespace

std::unique_ptr<Bootstrap> socket_bootstrap(const std::string& job, int rank, int size) {
  return std::make_unique<SocketBootstrap>(job, rank, size);
}

}  // namespace plait::comm
