#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "comm/board.hpp"
#include "comm/channel.hpp"
#include "comm/topology.hpp"
#include "shm/locate.hpp"
#include "shm/peer.hpp"

namespace plait::comm {

/// What collectives and mail share: the ranks, the ways to reach them, and whether the group has
/// failed. Thread-safe once it is set up.
class Group {
 public:
  enum class Presence : std::uint8_t { here, left, died };

  Group(Topology ranks, Board host_board, std::vector<std::shared_ptr<shm::Peer>> peers,
        std::optional<Channel> link, Seconds default_timeout);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  const Topology topology;
  const Board board;
  Seat& own_seat;
  const std::optional<Channel> channel;  ///< Only when the group spans hosts.
  std::atomic<Seconds> timeout;
  Chooser chooser{board.copy_costs()};

  // Set while the group forms.
  bool single_copy = false;  ///< Every rank of the host can read the others' private memory.
  bool crowded = true;       ///< The host has more ranks than cores for them.
  std::function<void()> check_mail;

  [[nodiscard]] bool allows_threads() const { return !channel || channel->traits().allows_threads; }
  [[nodiscard]] bool inherited() const { return generation_ != shm::fork_generation(); }

  /// Throws in a forked child, after `close` and after a failure.
  void check_usable() const {
    if (inherited() || closed_.load(std::memory_order_relaxed) || failed()) refuse();
  }

  [[nodiscard]] bool failed() const {
    return board.failed_by().load(std::memory_order_acquire) != 0;
  }
  [[nodiscard]] std::exception_ptr failure() const;
  [[noreturn]] void raise() const;

  /// The first failure on a host stands. `spread` also tells the other hosts.
  void record_failure(ErrorCode code, const std::string& text, bool spread = true) noexcept;
  [[noreturn]] void fail(ErrorCode code, const std::string& text);

  /// Call it before cancelling messages, which can block the connection that a notice needs.
  void await_notices() { const std::scoped_lock lock(failing_); }

  /// In a handler: fails the group, because this rank could not finish `action`.
  void record_current_exception(std::string_view action) noexcept;

  /// Refuses further calls.
  void close() { closed_ = true; }

  /// Tells the host that this rank's going is no accident.
  void leave();

  [[nodiscard]] Presence presence(int seat) const;
  [[nodiscard]] std::string describe_loss(int seat, std::string_view action) const;

  /// Whether this process can read `value` at an address in a rank's private memory.
  [[nodiscard]] bool can_read(int seat, std::uint64_t address, std::uint64_t value) const;

  /// The address here of a place in a rank's shared heap, valid while the result lives.
  std::shared_ptr<std::byte> map(int seat, shm::Location location,
                                 const shm::Peer::Patience& patience);

  /// Copies what a rank has exposed.
  void pull(int seat, shm::Location location, const Region& destination,
            const shm::Peer::Patience& patience);

  /// Call it after reading exposed memory: its owner may have failed, and reused it.
  void confirm_reads() const;

 private:
  [[noreturn]] void refuse() const;
  [[noreturn]] void lose(int seat);
  void tell_other_hosts(ErrorCode code, std::string_view text);

  std::vector<std::shared_ptr<shm::Peer>> peers_;
  unsigned generation_ = shm::fork_generation();
  std::atomic<bool> closed_{false};
  std::mutex failing_;
};

/// Where the ranks of the host can read a region in place: in the shared heap, or else, with
/// `single_copy`, in this process.
std::optional<shm::Location> expose(const Region& region, bool single_copy);

}  // namespace plait::comm
