#include "comm/topology.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"

namespace plait::comm {

Topology::Topology(int own_rank, std::span<const int> leaders) : rank(own_rank) {
  for (int other = 0; other < std::ssize(leaders); ++other) {
    const int leader = leaders[other];
    if (leader < 0 || leader > other || leaders[leader] != leader) {
      fail(ErrorCode::peer_lost, "rank {} lost its host's first rank while the group formed",
           other);
    }
    if (leader == other) members.emplace_back();
    host_of.push_back(leader == other ? hosts() - 1 : host_of[leader]);
    seat_of.push_back(static_cast<int>(members[host_of.back()].size()));
    members[host_of.back()].push_back(other);
  }
}

std::string name_ranks(std::span<const int> ranks) {
  const auto shown = ranks.first(std::min<std::size_t>(ranks.size(), 16));
  std::string text = fmt::format("rank{} {}", ranks.size() == 1 ? "" : "s", fmt::join(shown, ", "));
  if (shown.size() < ranks.size()) text += fmt::format(" and {} more", ranks.size() - shown.size());
  return text;
}

}  // namespace plait::comm
