#include "comm/cluster.hpp"

#include "core/fail.hpp"

namespace plait::comm {
namespace {

/// A sum of these could overflow, so each host contributes its own average instead.
bool averages_in_host(const Call& call) {
  const DTypeInfo& type = info(call.type.dtype);
  const std::size_t real_bytes = type.bytes / (type.kind == DTypeClass::complex ? 2 : 1);
  return call.op == Op::avg && type.kind != DTypeClass::integer && real_bytes < sizeof(float);
}

bool is_plain(const Plan& plan) {
  return !plan.aliased && std::ranges::all_of(plan.inputs, &Region::contiguous) &&
         std::ranges::all_of(plan.outputs, &Region::contiguous);
}

std::size_t most_seats(const Topology& topology) {
  return std::ranges::max(topology.members, {}, &std::vector<int>::size).size();
}

}  // namespace

Cluster::Cluster(Group& group, Host& host)
    : group_(group),
      topology_(group.topology),
      host_(host),
      greeting_bytes_(most_seats(topology_) * sizeof(Call) +
                      tuning::rider_bytes(topology_.hosts())),
      greetings_(greeting_bytes_ * topology_.hosts()),
      verdict_(topology_.size() * sizeof(Call) + tuning::rider_bytes(topology_.hosts())) {
  for (std::size_t i = 0; i < tuning::windows; ++i) {
    windows_.emplace_back(group, bytes_sent, bytes_received);
  }
}

void Cluster::run(const Plan& plan, CollectiveWatch& watch) {
  watch_ = &watch;
  coding_.reset();
  if (!agree(plan)) return;
  coding_ = agree_on_coding(plan);
  if (coding_ && !plan.compression->residual.empty()) return reduce_with_feedback(plan);
  if (plan.pattern().reduces) return reduce(plan);
  if (plan.call.kind == Kind::broadcast) return broadcast(plan);
  if (plan.call.kind == Kind::allgather) return allgather(plan);
  move_pairs(plan);
}

void Cluster::cancel() {
  for (Window& window : windows_) {
    window.first.cancel();
    window.second.cancel();
  }
}

std::span<Call> Cluster::calls() {
  return {reinterpret_cast<Call*>(verdict_.data()), static_cast<std::size_t>(topology_.size())};
}

/// Returns false when no data is left to move.
bool Cluster::agree(const Plan& plan) {
  Call own = plan.call;
  own.route = is_plain(plan) ? 1 : 0;
  inner_.reset({.kind = Kind::allgather, .type = {}}, topology_.seat(), topology_.seats());
  inner_.inputs.emplace_back(&own, sizeof own);
  for (const int rank : topology_.neighbours())
    inner_.outputs.emplace_back(&calls()[rank], sizeof own);
  inner_.seal();
  host_.run(inner_, *watch_);
  check_calls(own, true);

  const bool rides = !plan.pattern().may_be_uneven() && !sums_without_hosts(own) &&
                     own.bytes <= tuning::rider_bytes(topology_.hosts());
  const std::size_t rider = rides ? own.bytes : 0;
  greet(plan, rider);
  spread({verdict_.data(), calls().size_bytes() + rider}, topology_.neighbours()[0]);

  std::uint64_t balance = 0;
  largest_part_ = 0;
  all_plain_ = true;
  for (const Call& call : calls()) {
    balance += call.balance;
    largest_part_ = std::max(largest_part_, call.bytes);
    all_plain_ = all_plain_ && call.route == 1;
  }
  if (balance != 0) report_sizes(plan);
  if (rides && !plan.outputs.empty()) plan.outputs[0].write(verdict_.data() + calls().size_bytes());
  return !rides && largest_part_ != 0;
}

/// Every rank ends with the same absolute bound, and so with the same grid.
std::optional<Coding> Cluster::agree_on_coding(const Plan& plan) {
  if (plan.compression == nullptr || plan.size > tuning::most_ranks_that_compress)
    return std::nullopt;
  ValueRange own = plan.inputs.empty()
                       ? ValueRange()
                       : range_for(*plan.compression, plan.call.type, plan.inputs[0]);
  if (plan.call.op == Op::premul_sum && own.least <= own.greatest) {
    own = {own.least * plan.factor, own.greatest * plan.factor};
    if (plan.factor < 0) std::swap(own.least, own.greatest);
  }
  // One maximum gives both ends of each. The sign tells a relative bound from an absolute one.
  const auto [value, is_relative] = plan.compression->bound;
  const double bound = is_relative ? -value : value;
  std::array ends{-own.least, own.greatest, -bound, bound};
  const TensorView view(ends);
  Plan meeting;
  meeting.assign({Kind::allreduce, view, view, Op::max}, plan.rank, plan.size);
  const std::pair of_the_call(largest_part_, all_plain_);
  run(meeting, *watch_);
  std::tie(largest_part_, all_plain_) = of_the_call;
  if (-ends[2] != ends[3]) {
    const auto text = [](double signed_bound) {
      return fmt::format("{}={}", signed_bound < 0 ? "rel_error" : "max_error",
                         std::abs(signed_bound));
    };
    group_.fail(ErrorCode::mismatch,
                fmt::format("ranks disagree about the bound of a compressed {}: some passed {} and "
                            "some {}; pass the same on every rank",
                            plan.pattern().name, text(-ends[2]), text(ends[3])));
  }
  return Coding(plan.call.type, *plan.compression, {-ends[0], ends[1]});
}

void Cluster::receive(Batch& batch, int rank, const Region& region) const {
  if (coding_) {
    batch.receive_coded(rank, region);
  } else {
    batch.receive(rank, region);
  }
}

/// The leaders exchange their hosts' calls and riders, and fill in the verdict.
void Cluster::greet(const Plan& plan, std::size_t rider) {
  const auto greeting = [&](int host) { return greetings_.data() + host * greeting_bytes_; };
  const auto calls_bytes = [&](int host) { return topology_.members[host].size() * sizeof(Call); };
  const int home = topology_.host();
  const int leader = topology_.neighbours()[0];
  const bool contributes = plan.pattern().reduces || topology_.is_near(plan.call.root);
  const Region own_rider(greeting(home) + calls_bytes(home), contributes ? rider : 0);
  if (plan.pattern().reduces && rider != 0) {
    reduce_in_host(plan, plan.inputs[0], own_rider, leader);
  } else if (!own_rider.empty()) {
    if (!plan.inputs.empty()) plan.inputs[0].read(own_rider.data());
    spread(own_rider, plan.call.root);
  }
  if (topology_.rank != leader) return;

  for (const int rank : topology_.neighbours()) {
    std::memcpy(greeting(home) + topology_.seat_of[rank] * sizeof(Call), &calls()[rank],
                sizeof(Call));
  }
  Batch& batch = window(0).first;
  for (int distance = 1; distance < topology_.hosts(); ++distance) {
    const int host = (home + distance) % topology_.hosts();
    batch.receive_at_most(topology_.members[host][0], {greeting(host), greeting_bytes_});
    batch.send(topology_.members[host][0], {greeting(home), calls_bytes(home) + own_rider.bytes()});
  }
  batch.start();
  batch.finish(*watch_);
  for (int rank = 0; rank < topology_.size(); ++rank) {
    std::memcpy(&calls()[rank],
                greeting(topology_.host_of[rank]) + topology_.seat_of[rank] * sizeof(Call),
                sizeof(Call));
  }
  check_calls(plan.call, false);

  std::vector<const std::byte*>& riders = window(0).sum.sources;
  riders.clear();
  for (int host = 0; host < topology_.hosts(); ++host) {
    riders.push_back(greeting(host) + calls_bytes(host));
    const bool carries = plan.pattern().reduces || host == topology_.host_of[plan.call.root];
    if (host != home) bytes_received.add(calls_bytes(host) + (carries ? rider : 0));
  }
  std::byte* result = verdict_.data() + calls().size_bytes();
  if (plan.pattern().reduces) {
    plait::reduce(reduction_between(plan, topology_), riders, {&result, 1}, rider);
  } else {
    std::memcpy(result, riders[topology_.host_of[plan.call.root]], rider);
  }
}

void Cluster::check_calls(const Call& own, bool only_near) {
  const auto known = [&](int rank) { return !only_near || topology_.is_near(rank); };
  bool agreed = true;
  for (int rank = 0; rank < topology_.size(); ++rank) {
    agreed = agreed && (!known(rank) || own.agrees_with(calls()[rank]));
  }
  if (agreed) return;
  std::vector<std::optional<Call>> passed(topology_.size());
  for (int rank = 0; rank < topology_.size(); ++rank) {
    if (known(rank)) passed[rank] = calls()[rank];
  }
  group_.fail(ErrorCode::mismatch, describe_mismatch(passed));
}

/// Every rank knows that some sizes differ. They exchange the sizes to find out which.
void Cluster::report_sizes(const Plan& plan) {
  std::vector<std::uint64_t> sending(topology_.size());
  std::vector<std::uint64_t> sent(topology_.size());
  Plan sizes;
  sizes.reset({.kind = Kind::alltoall, .type = {}}, topology_.rank, topology_.size());
  for (int rank = 0; rank < topology_.size(); ++rank) {
    sending[rank] = plan.to(rank).bytes();
    sizes.inputs.emplace_back(&sending[rank], sizeof sending[rank]);
    sizes.outputs.emplace_back(&sent[rank], sizeof sent[rank]);
  }
  largest_part_ = sizeof(std::uint64_t);
  all_plain_ = true;
  try {
    move_pairs(sizes);
  } catch (...) {
    cancel();
    throw;
  }
  for (int rank = 0; rank < topology_.size(); ++rank) {
    const std::uint64_t expected = plan.from(rank).bytes();
    if (sent[rank] == expected) continue;
    group_.fail(ErrorCode::mismatch,
                describe_size_mismatch(plan.call, rank, sent[rank], topology_.rank, expected));
  }
  watch_->await_failure();
}

/// Broadcasts in the host.
void Cluster::spread(const Region& region, int from_rank) {
  if (topology_.seats() == 1 || region.empty()) return;
  inner_.reset({.kind = Kind::broadcast, .root = topology_.seat_of[from_rank], .type = {}},
               topology_.seat(), topology_.seats());
  (from_rank == topology_.rank ? inner_.inputs : inner_.outputs).push_back(region);
  inner_.seal();
  host_.run(inner_, *watch_);
}

void Cluster::reduce_in_host(const Plan& plan, const Region& input, const Region& output,
                             int to_rank) {
  const Op op = plan.call.op == Op::avg && !averages_in_host(plan.call) ? Op::sum : plan.call.op;
  inner_.reset(
      {.kind = Kind::reduce, .op = op, .root = topology_.seat_of[to_rank], .type = plan.call.type},
      topology_.seat(), topology_.seats());
  inner_.factor = plan.factor;
  inner_.inputs.push_back(input);
  if (to_rank == topology_.rank) inner_.outputs.push_back(output);
  inner_.seal();
  host_.run(inner_, *watch_);
}

/// What is left to do with the results of `reduce_in_host`.
Reduction Cluster::reduction_between(const Plan& plan, const Topology& parties) {
  Reduction reduction{plan.call.type.dtype, plan.call.op};
  if (reduction.op == Op::avg) reduction.divisor = parties.size();
  if (averages_in_host(plan.call)) {
    weights_.clear();
    for (const auto& ranks : parties.members) weights_.push_back(static_cast<double>(ranks.size()));
    reduction.weights = weights_.data();
  }
  return reduction;
}

}  // namespace plait::comm
