// Collectives that only move data. Each sender picks its own route, and its receivers follow.

#include <bit>

#include "comm/host.hpp"

namespace plait::comm {

/// Fills `locations_`. False if a part that another rank needs cannot be reached in place.
bool Host::locate(const std::vector<Region>& parts, bool single_copy) {
  locations_.clear();
  for (const Region& part : parts) {
    const bool stays = part.empty() || (parts.size() > 1 && &part == &parts[seat_]);
    const auto location = stays ? shm::Location{} : expose(part, single_copy);
    if (!location) return false;
    locations_.push_back(*location);
  }
  return true;
}

Host::Route Host::copy_route(const Plan& plan) {
  if (plan.pattern().root_receives && plan.receives(seat_)) {
    const auto is_large = [](const Region& part) {
      return part.bytes() >= tuning::smallest_resident;
    };
    outputs_shown_ =
        !plan.aliased && std::ranges::any_of(plan.outputs, is_large) && locate(plan.outputs, false);
    return outputs_shown_ ? Route::direct : Route::tail;
  }
  const std::size_t outgoing = outgoing_bytes(plan);
  const bool in_place = outgoing >= tuning::smallest_resident && !plan.aliased;
  if (in_place && locate(plan.inputs, false)) return Route::direct;
  if (table_bytes(plan) + outgoing <= tuning::largest_inline) return inline_route(plan);
  const bool readable =
      in_place && group_.single_copy && std::ranges::all_of(plan.inputs, &Region::contiguous);
  const Way way = choose_way(plan, readable);
  if (way == Way::single_copy && readable && locate(plan.inputs, true)) return Route::direct;
  return way == Way::uncached ? Route::uncached : Route::staged;
}

bool Host::outgrows_cache(const Plan& plan) const {
  return plan.call.bytes * (plan.pattern().may_be_uneven() ? seats_ : 1) >=
         tuning::smallest_beyond_cache;
}

void Host::copy_own_part(const Plan& plan) const {
  if (!plan.from(seat_).empty()) plan.to(seat_).copy_to(plan.from(seat_), outgrows_cache(plan));
}

void Host::copy(const Plan& plan) {
  if (seats_ == 1) return copy_own_part(plan);
  const Route route = copy_route(plan);
  if (!announce(plan, route)) return copy_own_part(plan);
  if (plan.pattern().root_receives && offer(plan, plan.call.root).route == Route::direct) {
    return gather_resident(plan);
  }
  if (route <= Route::body) copy_own_part(plan);

  // A bit for each `Way` by which parts come, and one for resident parts.
  constexpr unsigned resident = 1U << 3;
  unsigned ways = 0;
  bool streams = route == Route::staged || route == Route::uncached;
  for (int distance = 1; distance < seats_; ++distance) {
    if (plan.from(neighbour(distance)).empty()) continue;
    const Offer theirs = offer(plan, neighbour(distance));
    bytes_read.add(theirs.bytes);
    if (theirs.is_inline()) continue;
    streams = streams || theirs.is_staged();
    const Way way = theirs.route == Route::staged ? Way::cached
                    : theirs.is_staged()          ? Way::uncached
                                                  : Way::single_copy;
    const bool is_resident = !theirs.is_staged() && part_location(plan, theirs).segment != 0;
    ways |= is_resident ? resident : 1U << static_cast<unsigned>(way);
  }
  const bool timed =
      largest_part_ >= tuning::smallest_choice && ways < resident && std::has_single_bit(ways);
  const auto start = timed ? Clock::now() : Clock::time_point();

  if (streams) stream(plan, route);
  read_unstaged(plan);
  if (ways != 0) finish_steps(all_steps);
  if (route == Route::direct) {
    copy_own_part(plan);
    for (int distance = 1; distance < seats_; ++distance) {
      if (!plan.to(neighbour(distance)).empty()) await_steps(neighbour(distance), all_steps);
    }
  }
  if (timed) record_way(plan, static_cast<Way>(std::countr_zero(ways)), start);
}

/// The senders write to the root's outputs, all at once. One whose part was inline has gone on.
void Host::gather_resident(const Plan& plan) {
  const int root = plan.call.root;
  if (seat_ != root) {
    const Region part = plan.inputs[0];
    const auto target =
        group_.map(root, offer(plan, root).location(seat_), watch_->patience_with(root));
    for (std::size_t at = 0; at < part.bytes(); at += tuning::longest_write) {
      before_write(at);
      const Region run = part.slice(at, tuning::longest_write);
      run.copy_to({target.get() + at, run.bytes()}, outgrows_cache(plan));
    }
    group_.confirm_reads();
    bytes_written.add(part.bytes());
    return finish_steps(all_steps);
  }
  copy_own_part(plan);
  for (int distance = 1; distance < seats_; ++distance) {
    const int sender = neighbour(distance);
    const Offer theirs = offer(plan, sender);
    if (!theirs.is_inline()) {
      await_steps(sender, all_steps);
      continue;
    }
    plan.from(sender).write(theirs.data, {.claim_source = true});
    bytes_read.add(theirs.bytes);
  }
}

shm::Location Host::part_location(const Plan& plan, const Offer& offer) const {
  return offer.location(plan.pattern().split_input ? seat_ : 0);
}

void Host::read_unstaged(const Plan& plan) {
  // Each rank starts with its right neighbour, so no sender has all readers at once.
  for (int distance = 1; distance < seats_; ++distance) {
    const int sender = neighbour(distance);
    const Region output = plan.from(sender);
    if (output.empty()) continue;
    const Offer theirs = offer(plan, sender);
    if (theirs.is_inline()) output.write(theirs.data, {.claim_source = is_sole_reader(plan)});
    if (theirs.route == Route::direct) {
      group_.pull(sender, part_location(plan, theirs), output, watch_->patience_with(sender));
    }
  }
}

/// In step k a rank stages its chunk k and reads the others' chunk k - 1.
void Host::stream(const Plan& plan, Route route) {
  const bool staging = route == Route::staged || route == Route::uncached;
  const bool split = plan.pattern().split_input;
  const std::size_t parts = split ? seats_ : 1;
  const std::size_t piece = tuning::step_bytes(largest_part_, parts, seats_, group_.crowded);
  const std::size_t slot_bytes = piece * parts;
  const bool bypass_cache = outgrows_cache(plan);

  const auto stage = [&](std::size_t step) {
    for (int distance = 1; distance < seats_ && step >= tuning::staging_slots; ++distance) {
      const std::size_t evicted = step - tuning::staging_slots;
      const int reader = neighbour(distance);
      if (!plan.to(reader).chunk(evicted, piece).empty()) await_steps(reader, evicted + 2);
    }
    for (std::size_t part = 0; part < parts; ++part) {
      if (split && part == static_cast<std::size_t>(seat_)) continue;
      plan.inputs[part]
          .chunk(step, piece)
          .read(slot(seat_, step, slot_bytes) + part * piece, route == Route::uncached);
    }
  };
  const auto collect = [&](std::size_t step) {
    for (int distance = 1; distance < seats_; ++distance) {
      const int sender = neighbour(distance);
      const Region output = plan.from(sender).chunk(step, piece);
      if (output.empty()) continue;
      const Offer theirs = offer(plan, sender);
      if (!theirs.is_staged()) continue;
      await_steps(sender, step + 1);
      output.write(slot(sender, step, slot_bytes) + (split ? seat_ * piece : 0),
                   {theirs.route == Route::staged && is_sole_reader(plan), bypass_cache});
    }
  };

  const std::size_t staged_steps = staging ? divide_up(plan.call.bytes, piece) : 0;
  const std::size_t steps = plan.only_sends() ? staged_steps : divide_up(largest_part_, piece) + 1;
  for (std::size_t step = 0; step < steps; ++step) {
    if (step < staged_steps) stage(step);
    if (step > 0) collect(step - 1);
    finish_steps(static_cast<std::uint32_t>(step + 1));
    const Region own = plan.from(seat_).chunk(step, piece);
    if (staging && !own.empty()) plan.to(seat_).chunk(step, piece).copy_to(own, bypass_cache);
  }
  if (staging) bytes_written.add(outgoing_bytes(plan));
}

}  // namespace plait::comm
