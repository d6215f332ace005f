#pragma once

#include <span>
#include <string>
#include <vector>

namespace plait::comm {

/// Which ranks share a host. A rank's seat is its place among them; seat 0 leads the host.
struct Topology {
  int rank = 0;
  std::vector<int> host_of;
  std::vector<int> seat_of;
  std::vector<std::vector<int>> members;

  /// From the lowest rank of each rank's host.
  Topology(int own_rank, std::span<const int> leaders);

  [[nodiscard]] int size() const { return static_cast<int>(host_of.size()); }
  [[nodiscard]] int hosts() const { return static_cast<int>(members.size()); }
  [[nodiscard]] int host() const { return host_of[rank]; }
  [[nodiscard]] int seat() const { return seat_of[rank]; }
  [[nodiscard]] const std::vector<int>& neighbours() const { return members[host()]; }
  [[nodiscard]] int seats() const { return static_cast<int>(neighbours().size()); }
  [[nodiscard]] bool is_near(int other) const { return host_of[other] == host(); }

  /// The rank of `on_host` that acts for `other` there: `other` itself on its own host.
  [[nodiscard]] int delegate(int on_host, int other) const {
    const auto& ranks = members[on_host];
    return ranks[static_cast<std::size_t>(seat_of[other]) % ranks.size()];
  }
};

/// "rank 3" or "ranks 0, 2, 3".
std::string name_ranks(std::span<const int> ranks);

}  // namespace plait::comm
