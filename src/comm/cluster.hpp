#pragma once

#include <deque>
#include <vector>

#include "comm/batch.hpp"

namespace plait::comm {

/// Collectives of a group that spans hosts. The hosts first exchange every rank's call, with the
/// data if that is small. Larger data then moves in windows, several in flight, so that the work
/// inside a host overlaps the engine's. What several ranks of a host need crosses to it once.
class Cluster {
 public:
  Cluster(Group& group, Host& host);

  void run(const Plan& plan, CollectiveWatch& watch);

  /// After a failure: makes the engine let go of the tensors.
  void cancel();

  [[nodiscard]] std::size_t private_bytes() const {
    return tuning::windows * tuning::window_bytes + greetings_.size() + verdict_.size();
  }

  Tally bytes_sent;
  Tally bytes_received;

 private:
  /// A part of a reduction that this rank finishes, with each party's contribution.
  struct Sum {
    std::vector<const std::byte*> sources;
    Region spare;
  };

  struct Window {
    Window(Group& group, Tally& sent, Tally& received)
        : first(group, staging, sent, received), second(group, staging, sent, received) {}

    Staging staging;
    Batch first;
    Batch second;
    Sum sum;
    Region packet_room;  ///< Of a broadcast, to pass it on.
  };

  class Reducer;

  // cluster.cpp: agreeing, and calls inside the host.
  bool agree(const Plan& plan);
  std::optional<Coding> agree_on_coding(const Plan& plan);
  void greet(const Plan& plan, std::size_t rider);
  void check_calls(const Call& own, bool only_near);
  [[noreturn]] void report_sizes(const Plan& plan);
  [[nodiscard]] std::span<Call> calls();
  void spread(const Region& region, int from_rank);
  void reduce_in_host(const Plan& plan, const Region& input, const Region& output, int to_rank);
  Reduction reduction_between(const Plan& plan, const Topology& parties);
  void receive(Batch& batch, int rank, const Region& region) const;
  Window& window(std::size_t index) { return windows_[index % windows_.size()]; }

  // cluster_copy.cpp
  [[nodiscard]] std::size_t piece_bytes(std::size_t staged_parts, bool overlaps_host) const;
  void move_pairs(const Plan& plan);
  void allgather(const Plan& plan);
  void broadcast(const Plan& plan);

  // cluster_reduce.cpp
  void reduce(const Plan& plan);
  void reduce_with_feedback(const Plan& plan);

  Group& group_;
  const Topology& topology_;
  Host& host_;
  CollectiveWatch* watch_ = nullptr;
  Plan inner_;

  std::size_t greeting_bytes_;
  std::vector<std::byte> greetings_;  ///< From each host: its ranks' calls, then a rider.
  std::vector<std::byte> verdict_;    ///< Every rank's call, then the result of the riders.
  std::uint64_t largest_part_ = 0;
  bool all_plain_ = false;  ///< No rank has a strided or aliased tensor.

  std::optional<Coding> coding_;

  std::vector<double> weights_;
  std::deque<Window> windows_;
};

/// Integer averages are exact only if one rank sees every contribution.
inline bool sums_without_hosts(const Call& call) {
  return call.op == Op::avg && info(call.type.dtype).kind == DTypeClass::integer;
}

}  // namespace plait::comm
