// Reductions between hosts: reduce in the host, cross, finish each segment on one rank, spread.

#include <numeric>

#include "comm/cluster.hpp"

namespace plait::comm {

/// A window of the input is cut into segments, and each has an owner that computes its result: one
/// for each rank in a reduce-scatter, and otherwise one for each party. A party is a host, or a
/// single rank where hosts must not sum.
class Cluster::Reducer {
 public:
  Reducer(Cluster& cluster, const Plan& plan, const Topology& parties)
      : cluster_(cluster),
        plan_(plan),
        parties_(parties),
        coding_(cluster.coding_),
        reduction_(cluster.reduction_between(plan, parties)),
        split_(plan.pattern().split_input),
        segments_(split_ ? plan.size : parties.hosts()) {
    const auto others = static_cast<std::size_t>(parties.hosts() - 1);
    const auto segments = static_cast<std::size_t>(segments_);
    const bool sums_first = parties.hosts() < plan.size || plan.call.op == Op::premul_sum;
    const std::size_t staged = others + (!cluster.all_plain_ ? 2 * segments
                                         : sums_first        ? segments
                                                             : 0);
    // A packet to and from each other party, one of the result, and theirs.
    const std::size_t packets = cluster.coding_ ? 3 * others + 1 : 0;
    const std::size_t share = divide_up(cluster.largest_part_, split_ ? 1 : segments);
    const std::size_t most = Staging::largest_piece(staged, packets);
    windows_ = divide_up(share, most);
    piece_ = round_up(divide_up(share, windows_), cache_line);
  }

  void run() {
    for (std::size_t index = 0; index < windows_ + 2; ++index) {
      if (index < windows_) contribute(index);
      if (index >= 1 && index <= windows_) combine(index - 1);
      if (index >= 2) deliver(index - 2);
    }
  }

 private:
  /// The root owns a segment and speaks for its host, so a result never needs a second hop.
  [[nodiscard]] int owner(int segment) const {
    return split_ ? segment : parties_.delegate(segment, plan_.call.root);
  }
  [[nodiscard]] int speaker(int party, int segment) const {
    return parties_.delegate(party, split_ ? segment : plan_.call.root);
  }
  [[nodiscard]] int own_segment() const { return split_ ? plan_.rank : parties_.host(); }

  [[nodiscard]] Region cut(const Region& whole, int segment, std::size_t index) const {
    return whole.chunk(split_ ? index : index * segments_ + segment, piece_);
  }
  [[nodiscard]] Region input(int segment, std::size_t index) const {
    return cut(plan_.inputs[split_ ? segment : 0], segment, index);
  }
  [[nodiscard]] Region output(int segment, std::size_t index) const {
    return plan_.outputs.empty() ? Region() : cut(plan_.outputs[0], segment, index);
  }

  /// This party's share of a segment; only its speaker gets it.
  Region party_sum(Window& window, int segment, std::size_t index) {
    const Region part = input(segment, index);
    if (parties_.seats() == 1 && plan_.call.op != Op::premul_sum) {
      return window.first.flatten(part, plan_.aliased);
    }
    const int to = speaker(parties_.host(), segment);
    const Region sum = to == plan_.rank ? window.staging.take(part.bytes()) : Region();
    if (!part.empty()) cluster_.reduce_in_host(plan_, part, sum, to);
    return sum;
  }

  void contribute(std::size_t index) {
    Window& window = cluster_.window(index);
    window.staging.clear();
    window.sum.spare = {};
    window.sum.sources.resize(parties_.hosts());
    for (int segment = 0; segment < segments_; ++segment) {
      const Region sum = party_sum(window, segment, index);
      if (sum.empty()) continue;
      if (owner(segment) != plan_.rank) {
        window.first.send(owner(segment), coding_ ? window.first.encode(sum, *coding_) : sum);
        continue;
      }
      for (int party = 0; party < parties_.hosts(); ++party) {
        const bool own = party == parties_.host();
        if (!own) {
          window.sum.spare = window.staging.take(sum.bytes());
          cluster_.receive(window.first, speaker(party, segment), window.sum.spare);
        }
        window.sum.sources[party] = own ? sum.data() : window.sum.spare.data();
      }
    }
    window.first.start();
  }

  /// Leaves in `result` what the other hosts will decode, and returns the packet. Their
  /// contributions lie on the grid already, so in effect this rounds only the owner's, once.
  Region round_result(Window& window, const Region& result) const {
    Coding coding = *coding_;
    coding.bound /= reduction_.divisor;
    const Region packet = window.second.encode(result, coding);
    decode(packet, result);
    return packet;
  }

  void combine(std::size_t index) {
    Window& window = cluster_.window(index);
    window.first.finish(*cluster_.watch_);
    Region result = window.sum.spare;
    if (!result.empty()) {
      const Region destination = output(own_segment(), index);
      if (!destination.empty() && destination.contiguous()) result = destination;
      std::byte* target = result.data();
      plait::reduce(reduction_, window.sum.sources, {&target, 1}, result.bytes());
      if (coding_) result = round_result(window, result);
      if (!destination.contiguous()) destination.write(target);
    }
    if (split_ || owner(own_segment()) != plan_.rank) return;
    for (int distance = 1; distance < segments_; ++distance) {
      const int segment = (own_segment() + distance) % segments_;
      if (plan_.receives(owner(segment))) window.second.send(owner(segment), result);
      cluster_.receive(window.second, owner(segment), output(segment, index));
    }
    window.second.start();
  }

  void deliver(std::size_t index) {
    cluster_.window(index).second.finish(*cluster_.watch_);
    if (plan_.call.kind != Kind::allreduce || parties_.seats() == 1) return;
    cluster_.spread(plan_.outputs[0].chunk(index, piece_ * segments_), owner(own_segment()));
  }

  Cluster& cluster_;
  const Plan& plan_;
  const Topology& parties_;
  const std::optional<Coding>& coding_;
  Reduction reduction_;
  bool split_;
  int segments_;
  std::size_t windows_;
  std::size_t piece_;
};

/// Only the first rounding is fed back. So each rank scales its input before that, and what follows
/// is a plain sum, which stays on the grid.
void Cluster::reduce_with_feedback(const Plan& plan) {
  const std::span<std::byte> residual = plan.compression->residual;
  double weight = plan.call.op == Op::premul_sum ? plan.factor : 1;
  if (plan.call.op == Op::avg) {
    weight = 1.0 / plan.size;
    coding_->bound /= plan.size;
  }
  coding_->round(plan.inputs[0], weight, {residual.data(), residual.size()}, plan.outputs[0]);
  Plan rounded = plan;
  rounded.inputs = plan.outputs;
  rounded.call.op = Op::sum;
  reduce(rounded);
}

void Cluster::reduce(const Plan& plan) {
  if (!sums_without_hosts(plan.call)) return Reducer(*this, plan, topology_).run();
  std::vector<int> themselves(plan.size);
  std::iota(themselves.begin(), themselves.end(), 0);
  Reducer(*this, plan, Topology(plan.rank, themselves)).run();
}

}  // namespace plait::comm
