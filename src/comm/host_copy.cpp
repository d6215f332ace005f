// Collectives that only move data. Each sender picks its own route, and its receivers follow.

#include "comm/host.hpp"

namespace plait::comm {
namespace {

CopyChooser::Use use_of(const Plan& plan) { return static_cast<CopyChooser::Use>(plan.call.kind); }

}  // namespace

Host::Route Host::copy_route(const Plan& plan) {
  const std::size_t outgoing = outgoing_bytes(plan);
  if (outgoing >= tuning::smallest_resident && !plan.aliased) {
    const bool single_copy = group_.wants_single_copy(use_of(plan), plan.call.bytes);
    locations_.clear();
    for (const Region& part : plan.inputs) {
      const bool stays =
          part.empty() || (plan.pattern().split_input && &part == &plan.inputs[seat_]);
      const auto location = stays ? shm::Location{} : expose(part, single_copy);
      if (!location) break;
      locations_.push_back(*location);
    }
    if (locations_.size() == plan.inputs.size()) return Route::direct;
  }
  return table_bytes(plan) + outgoing <= tuning::largest_inline ? inline_route(plan)
                                                                : Route::staged;
}

bool Host::outgrows_cache(const Plan& plan) const {
  return plan.call.bytes * (plan.pattern().may_be_uneven() ? seats_ : 1) >=
         tuning::smallest_uncached;
}

void Host::copy(const Plan& plan) {
  const auto copy_own_part = [&] {
    if (!plan.from(seat_).empty()) plan.to(seat_).copy_to(plan.from(seat_), outgrows_cache(plan));
  };
  if (seats_ == 1) return copy_own_part();
  const Route route = copy_route(plan);
  if (!announce(plan, route)) return copy_own_part();
  if (route <= Route::body) copy_own_part();

  bool any_staged = false;
  bool any_resident = false;
  bool any_single_copy = false;
  for (int distance = 1; distance < seats_; ++distance) {
    if (plan.from(neighbour(distance)).empty()) continue;
    const Offer theirs = offer(plan, neighbour(distance));
    any_staged = any_staged || theirs.route == Route::staged;
    if (theirs.route == Route::direct) {
      (part_location(plan, theirs).segment != 0 ? any_resident : any_single_copy) = true;
    }
    bytes_read.add(theirs.bytes);
  }
  const bool timed = largest_part_ >= tuning::smallest_single_copy && !any_resident &&
                     any_staged != any_single_copy;
  const auto start = timed ? Clock::now() : Clock::time_point();

  if (any_staged || route == Route::staged) stream(plan, route == Route::staged);
  read_unstaged(plan);
  if (any_staged || any_resident || any_single_copy) finish_steps(all_steps);
  if (route == Route::direct) {
    copy_own_part();
    for (int distance = 1; distance < seats_; ++distance) {
      if (!plan.to(neighbour(distance)).empty()) await_steps(neighbour(distance), all_steps);
    }
  }
  if (timed)
    group_.chooser.record(use_of(plan), largest_part_, any_single_copy, Clock::now() - start);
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
void Host::stream(const Plan& plan, bool staging) {
  const bool split = plan.pattern().split_input;
  const std::size_t parts = split ? seats_ : 1;
  const std::size_t piece = tuning::step_bytes(largest_part_, parts, seats_, group_.crowded);
  const std::size_t slot_bytes = piece * parts;
  const CopyHints hints{is_sole_reader(plan), outgrows_cache(plan)};

  const auto stage = [&](std::size_t step) {
    for (int distance = 1; distance < seats_ && step >= tuning::staging_slots; ++distance) {
      const std::size_t evicted = step - tuning::staging_slots;
      const int reader = neighbour(distance);
      if (!plan.to(reader).chunk(evicted, piece).empty()) await_steps(reader, evicted + 2);
    }
    for (std::size_t part = 0; part < parts; ++part) {
      if (split && part == static_cast<std::size_t>(seat_)) continue;
      plan.inputs[part].chunk(step, piece).read(slot(seat_, step, slot_bytes) + part * piece);
    }
  };
  const auto collect = [&](std::size_t step) {
    for (int distance = 1; distance < seats_; ++distance) {
      const int sender = neighbour(distance);
      const Region output = plan.from(sender).chunk(step, piece);
      if (output.empty() || offer(plan, sender).route != Route::staged) continue;
      await_steps(sender, step + 1);
      output.write(slot(sender, step, slot_bytes) + (split ? seat_ * piece : 0), hints);
    }
  };

  const std::size_t staged_steps = staging ? divide_up(plan.call.bytes, piece) : 0;
  const std::size_t steps = plan.only_sends() ? staged_steps : divide_up(largest_part_, piece) + 1;
  for (std::size_t step = 0; step < steps; ++step) {
    if (step < staged_steps) stage(step);
    if (step > 0) collect(step - 1);
    finish_steps(static_cast<std::uint32_t>(step + 1));
    const Region own = plan.from(seat_).chunk(step, piece);
    if (staging && !own.empty()) plan.to(seat_).chunk(step, piece).copy_to(own, hints.bypass_cache);
  }
  if (staging) bytes_written.add(outgoing_bytes(plan));
}

}  // namespace plait::comm
