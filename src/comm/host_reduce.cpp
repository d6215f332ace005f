// Reductions in a host. Every route combines the ranks in order, so all give the same bits.

#include "comm/host.hpp"

namespace plait::comm {
namespace {

/// Which part of a reduction each rank computes.
class Shares {
 public:
  Shares(const Plan& plan, std::size_t piece)
      : plan_(plan), piece_(piece), root_does_all_(plan.pattern().rooted() && plan.size == 2) {}

  /// Whether results go from the rank that computes them to others.
  [[nodiscard]] bool spread() const { return !plan_.pattern().split_input && !root_does_all_; }

  /// The part of the input or output `whole` that `owner` computes in a step.
  [[nodiscard]] Region of(const Region& whole, int owner, std::size_t step) const {
    if (root_does_all_ && owner != plan_.call.root) return {};
    return whole.chunk(spread() ? step * plan_.size + owner : step, piece_);
  }
  [[nodiscard]] Region input(int owner, std::size_t step) const {
    return of(plan_.inputs[plan_.pattern().split_input ? owner : 0], owner, step);
  }
  [[nodiscard]] Region output(int owner, std::size_t step) const {
    return plan_.outputs.empty() ? Region() : of(plan_.outputs[0], owner, step);
  }

 private:
  const Plan& plan_;
  std::size_t piece_;
  bool root_does_all_;  ///< Between two ranks, sharing the work would move more than it saves.
};

}  // namespace

Host::Route Host::reduce_route(const Plan& plan) {
  const bool split = plan.pattern().split_input;
  // From sizes that all ranks share.
  const bool small =
      split ? table_bytes(plan) + plan.call.bytes * (seats_ - 1) <= tuning::largest_inline
            : plan.call.bytes <= tuning::largest_inline_reduction(seats_, group_.crowded);
  // A rank that only sends does not wait to see whether the others' tensors are resident.
  if (plan.call.bytes >= tuning::smallest_resident && !plan.aliased &&
      !(small && plan.pattern().rooted())) {
    locations_.clear();
    const auto resident = [&](const Region& part) {
      const auto location = part.empty() ? shm::Location{} : expose(part, false);
      if (location) locations_.push_back(*location);
      return location.has_value();
    };
    if (std::ranges::all_of(plan.inputs, resident) &&
        (split ? plan.outputs[0].contiguous() : std::ranges::all_of(plan.outputs, resident))) {
      outputs_shown_ = !split;
      return Route::direct;
    }
  }
  if (small) return inline_route(plan);
  // Results that go back would cross main memory twice, which gains nothing.
  if (Shares(plan, 0).spread()) return Route::staged;
  return choose_way(plan, false) == Way::uncached ? Route::uncached : Route::staged;
}

Reduction Host::reduction_of(const Plan& plan) {
  Reduction reduction{plan.call.type.dtype, plan.call.op};
  if (reduction.op == Op::avg) reduction.divisor = seats_;
  if (reduction.op == Op::premul_sum) {
    for (int seat = 0; seat < seats_; ++seat) {
      const auto& factors = board_.seat(seat).factors;
      weights_[seat] = seat == seat_ ? plan.factor : factors[number_ % factors.size()];
    }
    reduction.weights = weights_.data();
  }
  return reduction;
}

void Host::reduce(const Plan& plan) {
  if (seats_ == 1) {
    const Reduction reduction = reduction_of(plan);
    for (std::size_t step = 0; step * tuning::scratch_bytes < plan.call.bytes; ++step) {
      reduce_part(reduction, plan.inputs[0].chunk(step, tuning::scratch_bytes),
                  plan.outputs[0].chunk(step, tuning::scratch_bytes), false);
    }
    return;
  }
  const Route route = reduce_route(plan);
  if (!announce(plan, route)) return;
  bool all_inline = route <= Route::body;
  bool all_alike = true;
  for (int distance = 1; distance < seats_; ++distance) {
    const Offer theirs = offer(plan, neighbour(distance));
    all_inline = all_inline && theirs.is_inline();
    all_alike = all_alike && theirs.route == route;
    sources_[neighbour(distance)] = theirs.data;
  }
  const Reduction reduction = reduction_of(plan);
  if (all_inline) {
    const Region own = plan.to(seat_);
    const bool claims = is_sole_reader(plan) && own.bytes() >= tuning::smallest_claim;
    return reduce_part(reduction, own, plan.outputs[0], claims);
  }
  if (all_alike && route == Route::direct) return reduce_resident(plan, reduction);
  const bool timed = all_alike && largest_part_ >= tuning::smallest_choice &&
                     plan.receives(seat_) && !Shares(plan, 0).spread();
  const auto start = timed ? Clock::now() : Clock::time_point();
  reduce_staged(plan, reduction, route == Route::uncached);
  if (timed) record_way(plan, route == Route::uncached ? Way::uncached : Way::cached, start);
}

/// Combines `own` with the other ranks' `sources_`. `reply` also writes the result over each of
/// those, which hands it to their ranks and claims the cache lines (see `CopyHints`).
void Host::reduce_part(const Reduction& reduction, const Region& own, const Region& output,
                       bool reply) {
  if (own.empty()) return;
  sources_[seat_] = own.contiguous() ? own.data() : scratch_.get();
  if (!own.contiguous()) own.read(scratch_.get());
  std::byte* result = output.contiguous() && !output.empty() ? output.data() : scratch_.get();
  outputs_.clear();
  if (!output.empty()) outputs_.push_back(result);
  for (int distance = 1; reply && distance < seats_; ++distance) {
    outputs_.push_back(const_cast<std::byte*>(sources_[neighbour(distance)]));
  }
  plait::reduce(reduction, sources_, outputs_, own.bytes());
  if (!output.contiguous()) output.write(result);
  bytes_read.add(own.bytes() * (seats_ - 1));
}

/// In step k a rank stages the others' shares of window k, computes its own share of window k - 1,
/// and collects the others' results of window k - 2 from where it had staged that window.
void Host::reduce_staged(const Plan& plan, const Reduction& reduction, bool uncached) {
  const bool spread = Shares(plan, 0).spread();
  const std::size_t share = spread ? divide_up(largest_part_, seats_) : largest_part_;
  const std::size_t piece = std::min(tuning::step_bytes(share, seats_, seats_, group_.crowded),
                                     round_up(std::max<std::size_t>(share, 1), cache_line));
  const Shares shares(plan, piece);
  const std::size_t windows = divide_up(share, piece);
  const auto place = [&](int seat, std::size_t window, int owner) {
    return slot(seat, window, piece * seats_) + owner * piece;
  };

  const std::size_t steps = windows + (spread ? 2 : 1);
  for (std::size_t step = 0; step < steps; ++step) {
    for (int distance = 1; distance < seats_; ++distance) {
      const int owner = neighbour(distance);
      const Region input = shares.input(owner, step);
      input.read(place(seat_, step, owner), uncached);
      bytes_written.add(input.bytes());
    }
    for (int distance = 1; distance < seats_ && step >= 1; ++distance) {
      await_steps(neighbour(distance), step);
      sources_[neighbour(distance)] = place(neighbour(distance), step - 1, seat_);
    }
    if (step >= 1) {
      const Region own = shares.input(seat_, step - 1);
      reduce_part(reduction, own, shares.output(seat_, step - 1), !uncached);
      if (spread) bytes_written.add(own.bytes() * (seats_ - 1));
    }
    for (int distance = 1; distance < seats_ && spread && step >= 2; ++distance) {
      const int owner = neighbour(distance);
      const Region output = shares.output(owner, step - 2);
      output.write(place(seat_, step - 2, owner));
      bytes_read.add(output.bytes());
    }
    if (step + 1 < steps) finish_steps(static_cast<std::uint32_t>(step + 1));
  }
}

/// Each rank reads its share of every input and writes it to every output, with no copy.
void Host::reduce_resident(const Plan& plan, const Reduction& reduction) {
  const bool split = plan.pattern().split_input;
  const std::size_t piece = round_up(divide_up(plan.call.bytes, seats_), cache_line);
  const std::size_t offset = split ? 0 : std::min<std::size_t>(seat_ * piece, plan.call.bytes);
  const Region own = split ? plan.inputs[seat_] : plan.inputs[0].slice(offset, piece);
  std::vector<std::shared_ptr<std::byte>> mapped;
  mapped.reserve(2 * static_cast<std::size_t>(seats_));
  const auto address = [&](int seat, int index) {
    const shm::Location location = offer(plan, seat).location(index);
    mapped.push_back(group_.map(seat, location, watch_->patience_with(seat)));
    return mapped.back().get() + offset;
  };
  outputs_.clear();
  if (!plan.outputs.empty()) outputs_.push_back(plan.outputs[0].data() + offset);
  sources_[seat_] = own.data();
  for (int distance = 1; distance < seats_ && !own.empty(); ++distance) {
    const int seat = neighbour(distance);
    sources_[seat] = address(seat, split ? seat_ : 0);
    if (split || !plan.receives(seat)) continue;
    outputs_.push_back(address(seat, 1));
    bytes_written.add(own.bytes());
  }
  const std::size_t run = tuning::longest_write;
  for (std::size_t done = 0; done < own.bytes(); done += run) {
    before_write(done);
    if (done != 0) {
      for (const std::byte*& source : sources_) source += run;
      for (std::byte*& output : outputs_) output += run;
    }
    plait::reduce(reduction, sources_, outputs_, std::min(run, own.bytes() - done));
  }
  bytes_read.add(own.bytes() * (seats_ - 1));
  group_.confirm_reads();
  finish_steps(all_steps);
  for (int distance = 1; distance < seats_; ++distance) {
    await_steps(neighbour(distance), all_steps);
  }
}

}  // namespace plait::comm
