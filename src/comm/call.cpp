#include "comm/call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "comm/topology.hpp"

namespace plait {

std::string_view name(Collective::Kind kind) {
  return comm::patterns.at(static_cast<std::size_t>(kind)).name;
}

namespace comm {
namespace {

std::string describe(const Call& call) {
  const Pattern& pattern = call.pattern();
  std::string arguments = call.kind == Kind::barrier ? "" : comm::describe(call.type, call.bytes);
  if (pattern.reduces) arguments += fmt::format(", op={}", name(call.op));
  if (pattern.rooted()) arguments += fmt::format(", root={}", call.root);
  if (call.compressed) arguments += ", compressed";
  return fmt::format("{}({})", pattern.name, arguments);
}

}  // namespace

std::string describe(ElementType type, std::uint64_t bytes) {
  const std::uint64_t count = bytes / std::max(type.bytes, 1U);
  if (type.dtype != DType::opaque) return fmt::format("{}[{}]", info(type.dtype).name, count);
  return fmt::format("opaque<{} bytes, kind {}>[{}]", type.bytes, type.tag, count);
}

std::string describe_mismatch(std::span<const std::optional<Call>> by_rank) {
  struct Faction {
    std::string call;
    std::vector<int> ranks;
  };
  std::vector<Faction> factions;
  for (int rank = 0; rank < std::ssize(by_rank); ++rank) {
    const auto& call = by_rank[rank];
    if (!call) continue;
    const std::string text = describe(*call);
    auto faction = std::ranges::find(factions, text, &Faction::call);
    if (faction == factions.end()) faction = factions.insert(faction, {text, {}});
    faction->ranks.push_back(rank);
  }
  constexpr std::size_t most_shown = 6;
  std::string text = "ranks disagree about a collective: ";
  for (const Faction& faction : std::span(factions).first(std::min(factions.size(), most_shown))) {
    text += fmt::format("{} passed {}; ", name_ranks(faction.ranks), faction.call);
  }
  return text + "every rank must make the same calls in the same order";
}

std::string describe_size_mismatch(const Call& call, int sender, std::uint64_t sent, int receiver,
                                   std::uint64_t expected) {
  return fmt::format(
      "ranks disagree about the sizes in {}: rank {} passed {} for rank {}, which expected {}",
      call.pattern().name, sender, describe(call.type, sent), receiver,
      describe(call.type, expected));
}

}  // namespace comm
}  // namespace plait
