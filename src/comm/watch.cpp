#include "comm/watch.hpp"

#include <fmt/core.h>

namespace plait::comm {
namespace {

/// A rank that waits shows itself at every check.
constexpr Seconds stale_after = 6 * check_interval;

/// Lets the rank that is nearest to the cause of a failure speak first.
constexpr Seconds courtesy{0.25};

constexpr Seconds longest_polling_nap{0.01};

}  // namespace

void Watch::wait_slowly(shm::Bell& bell, const std::function<bool()>& ready, bool through_engine) {
  shm::Pace pace{on_own_thread() ? tuning::background_yield_for : tuning::yield_for};
  if (through_engine && group_.channel) {
    // An engine with threads of its own needs the core more than this wait does.
    pace = group_.channel->traits().needs_polling
               ? shm::Pace{10 * tuning::yield_for, longest_polling_nap, true}
               : shm::Pace{tuning::background_yield_for};
  }
  const bool needs_engine_threads = through_engine && group_.channel && !pace.polling;
  if (!group_.crowded && !on_own_thread() && !needs_engine_threads)
    pace.spin_for = tuning::spin_for;
  for (shm::Backoff backoff(bell, pace);; backoff.pause()) {
    const bool due = check_is_due();
    if (due) observe();
    const bool failed = group_.failed();
    if (ready()) return;
    if (failed) group_.raise();
    if (due) {
      judge(Clock::now() - *start_);
      poll_interrupt();
    }
  }
}

void Watch::check() {
  if (group_.failed()) group_.raise();
  if (!check_is_due()) return;
  observe();
  judge(Clock::now() - *start_);
  poll_interrupt();
}

bool Watch::check_is_due() {
  const auto now = Clock::now();
  if (!start_) start_ = now;
  const Seconds waited = now - *start_;
  if (waited < next_check_) return false;
  next_check_ = waited + 0.9 * check_interval;
  return true;
}

void CollectiveWatch::for_transfer(Transfer& transfer) {
  std::optional<Error> error;
  const auto ended = [&] {
    try {
      return transfer.test();
    } catch (const Error& thrown) {
      error = thrown;
      return true;
    }
  };
  awaited_transfer_ = &transfer;
  wait_slowly(group_.own_seat.mail_bell, std::ref(ended), true);
  awaited_transfer_ = nullptr;
  if (!error) return;
  // The rank may have left because of a failure that it has told of.
  for (const auto end = Clock::now() + check_interval; !group_.failed() && Clock::now() < end;) {
    group_.check_mail();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  group_.fail(
      ErrorCode::peer_lost,
      fmt::format("rank {} lost {} on another host in {}: {}", group_.topology.rank,
                  name_ranks(group_.channel->waiting_for(transfer)), name(kind_), error->what()));
}

void CollectiveWatch::await_failure() {
  wait_slowly(group_.own_seat.mail_bell, [] { return false; }, true);
  group_.raise();
}

void CollectiveWatch::observe() {
  group_.own_seat.last_seen = Clock::now().time_since_epoch().count();
  if (group_.check_mail) group_.check_mail();
  for (int seat = 0; seat < group_.topology.seats(); ++seat) {
    const bool gone = group_.presence(seat) != Group::Presence::here;
    if (gone && group_.board.seat(seat).phase <= phase_) lost_seat_ = seat;
  }
}

void CollectiveWatch::judge(Seconds waited) {
  if (lost_seat_) group_.fail(ErrorCode::peer_lost, group_.describe_loss(*lost_seat_, name(kind_)));
  if (waited < timeout_) return;
  std::vector<int> missing = late_neighbours(group_);
  const bool is_far = missing.empty() && awaited_transfer_ != nullptr;
  if (missing.empty()) {
    if (waited < timeout_ + (is_far ? courtesy : 3 * courtesy)) return;
    if (!is_far) missing.push_back(group_.topology.neighbours()[awaited_seat_]);
  }
  if (is_far) {
    // A host's first rank speaks for all of it, so any of them may be the late one.
    for (const int rank : group_.channel->waiting_for(*awaited_transfer_)) {
      const auto& host = group_.topology.members[group_.topology.host_of[rank]];
      if (missing.empty() || missing.back() != host.back()) {
        missing.insert(missing.end(), host.begin(), host.end());
      }
    }
  }
  group_.fail(ErrorCode::timeout,
              fmt::format("{} timed out after {:g} s waiting for {}{}", name(kind_),
                          timeout_.count(), name_ranks(missing), is_far ? " on another host" : ""));
}

std::vector<int> late_neighbours(const Group& group) {
  const std::uint64_t own_phase = group.own_seat.phase;
  const Clock::duration now = Clock::now().time_since_epoch();
  std::vector<int> late;
  std::vector<int> stalled;
  for (int index = 0; index < group.topology.seats(); ++index) {
    const Seat& seat = group.board.seat(index);
    const std::uint64_t phase = seat.phase;
    const int rank = group.topology.neighbours()[index];
    const bool stale = now - Clock::duration(seat.last_seen) > stale_after;
    if (phase < own_phase) late.push_back(rank);
    if (phase == own_phase && stale && index != group.topology.seat()) stalled.push_back(rank);
  }
  return late.empty() ? stalled : late;
}

}  // namespace plait::comm
