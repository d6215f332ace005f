#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "comm/group.hpp"
#include "comm/tuning.hpp"

namespace plait::comm {

/// Does the waiting of one call: spins, yields, then sleeps, and meanwhile looks for a failed
/// group, lost ranks, Ctrl-C and the deadline. A call that never waits long reads no clock.
class Watch {
 public:
  explicit Watch(Group& group) : group_(group) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  virtual ~Watch() = default;

  template <class Ready>
  void until(shm::Bell& bell, Ready ready) {
    for (int spins = group_.crowded ? 0 : tuning::spins; !ready(); --spins) {
      if (spins == 0) return wait_slowly(bell, std::ref(ready), false);
      shm::relax();
    }
  }

  /// `through_engine` says that `ready` needs the engine to move.
  void wait_slowly(shm::Bell& bell, const std::function<bool()>& ready, bool through_engine);

  /// For a long loop that may never have to wait.
  void check();

 protected:
  /// Notes who has gone. The condition is tested once more before `judge`, since a rank may do its
  /// part and then leave.
  virtual void observe() = 0;
  virtual void judge(Seconds waited) = 0;

  Group& group_;

 private:
  bool check_is_due();

  std::optional<Clock::time_point> start_;
  Seconds next_check_{0.002};
};

/// The ranks of this host that have not reached this rank's collective, or have stalled in it.
std::vector<int> late_neighbours(const Group& group);

/// The watch of a collective. Making one enters the collective, for the other ranks to see.
class CollectiveWatch final : public Watch {
 public:
  CollectiveWatch(Group& group, Kind kind, Seconds timeout)
      : Watch(group),
        kind_(kind),
        timeout_(timeout),
        phase_(group.own_seat.phase.load(std::memory_order_relaxed) + 1) {
    group.own_seat.phase.store(phase_, std::memory_order_relaxed);
  }

  void finish() { group_.own_seat.phase.store(phase_ + 1, std::memory_order_release); }

  template <class Ready>
  void for_seat(int seat, Ready ready) {
    awaited_seat_ = seat;
    until(group_.board.seat(seat).bell, ready);
  }

  void for_transfer(Transfer& transfer);

  /// For when another rank is about to fail the group, and knows more about why.
  [[noreturn]] void await_failure();

  shm::Peer::Patience patience_with(int seat) {
    return [this, seat] {
      awaited_seat_ = seat;
      check();
    };
  }

 private:
  void observe() override;
  void judge(Seconds waited) override;

  Kind kind_;
  Seconds timeout_;
  std::uint64_t phase_;
  int awaited_seat_ = 0;
  const Transfer* awaited_transfer_ = nullptr;
  std::optional<int> lost_seat_;
};

}  // namespace plait::comm
