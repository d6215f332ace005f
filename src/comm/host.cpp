#include "comm/host.hpp"

namespace plait::comm {

Host::Host(Group& group)
    : group_(group),
      board_(group.board),
      seat_(group.topology.seat()),
      seats_(group.topology.seats()),
      steps_seen_(seats_),
      sources_(seats_),
      weights_(seats_),
      scratch_(std::make_unique_for_overwrite<std::byte[]>(tuning::scratch_bytes)) {}

void Host::run(const Plan& plan, CollectiveWatch& watch) {
  watch_ = &watch;
  // Step counts compare modulo 2^32 calls, so none may grow that old.
  if (++number_ % (1U << 20) == 0) {
    finish_steps(0);
    std::ranges::fill(steps_seen_, std::uint64_t{number_ - 1} << 32);
  }
  outputs_shown_ = false;
  try {
    if (plan.pattern().reduces) {
      reduce(plan);
    } else {
      copy(plan);
    }
  } catch (...) {
    for (const Region& output : plan.outputs) {
      if (outputs_shown_ && output.contiguous()) shm::quarantine(output.data());
    }
    throw;
  }
}

std::size_t Host::table_bytes(const Plan& plan) const {
  return plan.pattern().split_input ? seats_ * sizeof(std::uint64_t) : 0;
}

std::size_t Host::outgoing_bytes(const Plan& plan) const {
  if (plan.inputs.empty() || (plan.pattern().root_receives && plan.receives(seat_))) return 0;
  if (!plan.pattern().split_input) return plan.inputs[0].bytes();
  std::size_t total = 0;
  for (const Region& part : plan.inputs) total += part.bytes();
  return total - plan.inputs[seat_].bytes();
}

Way Host::choose_way(const Plan& plan, bool allows_single_copy) {
  return group_.chooser.choose(static_cast<Chooser::Use>(plan.call.kind), plan.call.bytes,
                               allows_single_copy);
}

void Host::record_way(const Plan& plan, Way way, Clock::time_point start) {
  group_.chooser.record(static_cast<Chooser::Use>(plan.call.kind), largest_part_, way,
                        Clock::now() - start);
}

Host::Route Host::inline_route(const Plan& plan) const {
  const bool fits = table_bytes(plan) + outgoing_bytes(plan) <= sizeof Announcement::tail;
  return fits || plan.inputs.empty() ? Route::tail : Route::body;
}

/// Returns false when nothing is left for this rank to do.
bool Host::announce(const Plan& plan, Route route) {
  Announcement& announcement = board_.announcement(seat_, number_);
  std::byte* payload = route == Route::tail ? announcement.tail.data() : announcement.body();
  std::byte* data = payload + table_bytes(plan);
  const bool is_inline = route <= Route::body;
  if (plan.pattern().split_input && !plan.inputs.empty()) {
    std::uint64_t end = 0;
    for (int seat = 0; seat < seats_; ++seat) {
      const Region part = seat == seat_ ? Region() : plan.inputs[seat];
      if (is_inline) part.read(data + end);
      end += part.bytes();
      reinterpret_cast<std::uint64_t*>(payload)[seat] = end;
    }
  } else if (is_inline && outgoing_bytes(plan) != 0) {
    plan.inputs[0].read(data);
  }
  if (route == Route::direct) std::ranges::copy(locations_, reinterpret_cast<shm::Location*>(data));
  if (plan.call.op == Op::premul_sum) {
    group_.own_seat.factors[number_ % Announcement::in_rotation] = plan.factor;
  }
  announcement.call = plan.call;
  announcement.call.route = static_cast<std::uint8_t>(route);
  announcement.number.store(number_, std::memory_order_release);
  group_.own_seat.bell.ring();
  if (is_inline) bytes_written.add(outgoing_bytes(plan));
  // Programs repeat their calls, so the next one probably fills as much of its announcement.
  prefetch_for_write(
      &board_.announcement(seat_, number_ + 1),
      sizeof announcement + (route == Route::body ? table_bytes(plan) + outgoing_bytes(plan) : 0));

  if (unchecked_) check_calls(number_ - 1, *unchecked_, nullptr);
  unchecked_.reset();
  if (is_inline && plan.only_sends()) {
    unchecked_ = plan.call;
    return false;
  }
  check_calls(number_, plan.call, &plan);
  return true;
}

void Host::check_calls(std::uint32_t number, const Call& own, const Plan* plan) {
  std::uint64_t balance = own.balance;
  largest_part_ = own.bytes;
  for (int distance = 2; distance < seats_; ++distance) {
    __builtin_prefetch(&board_.announcement(neighbour(distance), number));
  }
  for (int distance = 1; distance < seats_; ++distance) {
    const int seat = neighbour(distance);
    const Announcement& theirs = board_.announcement(seat, number);
    watch_->for_seat(seat, [&] { return theirs.number.load(std::memory_order_acquire) == number; });
    if (!own.agrees_with(theirs.call)) report_calls(number);
    balance += theirs.call.balance;
    largest_part_ = std::max(largest_part_, theirs.call.bytes);
  }
  if (balance != 0) report_sizes(plan);
}

void Host::report_calls(std::uint32_t number) {
  const auto& ranks = group_.topology.neighbours();
  std::vector<std::optional<Call>> calls(group_.topology.size());
  for (int seat = 0; seat < seats_; ++seat) {
    const Announcement& announcement = board_.announcement(seat, number);
    if (announcement.number == number) calls[ranks[seat]] = announcement.call;
  }
  group_.fail(ErrorCode::mismatch, describe_mismatch(calls));
}

void Host::report_sizes(const Plan* plan) {
  const auto& ranks = group_.topology.neighbours();
  for (int seat = 0; plan != nullptr && plan->receives(seat_) && seat < seats_; ++seat) {
    if (seat == seat_ || !plan->sends(seat)) continue;
    const std::uint64_t sent = offer(*plan, seat).bytes;
    const std::uint64_t expected = plan->from(seat).bytes();
    if (sent == expected) continue;
    group_.fail(ErrorCode::mismatch,
                describe_size_mismatch(plan->call, ranks[seat], sent, ranks[seat_], expected));
  }
  watch_->await_failure();
}

Host::Offer Host::offer(const Plan& plan, int sender) const {
  Announcement& announcement = board_.announcement(sender, number_);
  const auto route = static_cast<Route>(announcement.call.route);
  std::byte* payload = route == Route::tail ? announcement.tail.data() : announcement.body();
  Offer offer{route, announcement.call.bytes, payload + table_bytes(plan)};
  if (plan.pattern().split_input) {
    const auto* ends = reinterpret_cast<const std::uint64_t*>(payload);
    const std::uint64_t begin = seat_ == 0 ? 0 : ends[seat_ - 1];
    offer.bytes = ends[seat_] - begin;
    if (offer.is_inline()) offer.data += begin;
  }
  return offer;
}

void Host::finish_steps(std::uint32_t count) {
  group_.own_seat.steps.store(std::uint64_t{number_} << 32 | count, std::memory_order_release);
  group_.own_seat.bell.ring();
  if (count % 256 == 0 && count != 0) watch_->check();
}

void Host::await_steps(int seat, std::size_t count) {
  const std::uint64_t wanted = std::uint64_t{number_} << 32 | count;
  std::uint64_t& seen = steps_seen_[seat];
  const auto reached = [&] { return static_cast<std::int64_t>(seen - wanted) >= 0; };
  if (reached()) return;
  watch_->for_seat(seat, [&] {
    seen = board_.seat(seat).steps.load(std::memory_order_acquire);
    return reached();
  });
}

std::byte* Host::slot(int seat, std::size_t step, std::size_t slot_bytes) const {
  return board_.staging(seat) + step % tuning::staging_slots * slot_bytes;
}

}  // namespace plait::comm
