#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "plait/comm/collective.hpp"

namespace plait::comm {

using Kind = Collective::Kind;

/// Who sends what to whom. The algorithms read this, not the collective's name.
struct Pattern {
  std::string_view name;
  bool root_sends = false;     ///< Otherwise every rank does.
  bool root_receives = false;  ///< Likewise.
  bool split_input = false;    ///< A part for each receiver; otherwise all get the same.
  bool split_output = false;   ///< A part from each sender.
  bool reduces = false;

  [[nodiscard]] constexpr bool rooted() const { return root_sends || root_receives; }
  [[nodiscard]] constexpr bool may_be_uneven() const { return split_input || split_output; }
};

inline constexpr auto patterns = std::to_array<Pattern>({
    {.name = "barrier"},
    {.name = "allreduce", .reduces = true},
    {.name = "reduce", .root_receives = true, .reduces = true},
    {.name = "broadcast", .root_sends = true},
    {.name = "allgather", .split_output = true},
    {.name = "gather", .root_receives = true, .split_output = true},
    {.name = "scatter", .root_sends = true, .split_input = true},
    {.name = "reduce_scatter", .split_input = true, .reduces = true},
    {.name = "alltoall", .split_input = true, .split_output = true},
});

/// What a rank passed. Ranks compare these before any of them receives data.
struct Call {
  Kind kind = Kind::barrier;
  Op op = Op::sum;
  std::uint8_t route = 0;  ///< How this rank offers its data; ranks may differ in it.
  bool compressed = false;
  std::int32_t root = 0;
  ElementType type;
  /// The size of the largest part that the rank sends, or else of the one it receives.
  std::uint64_t bytes = 0;
  /// A hash of each part sent, less one of each part expected: over all ranks they cancel.
  std::uint64_t balance = 0;

  [[nodiscard]] const Pattern& pattern() const { return patterns[static_cast<std::size_t>(kind)]; }

  [[nodiscard]] bool agrees_with(const Call& other) const {
    return kind == other.kind && op == other.op && root == other.root && type == other.type &&
           compressed == other.compressed && (bytes == other.bytes || pattern().may_be_uneven());
  }
};

/// "float32[12]".
std::string describe(ElementType type, std::uint64_t bytes);

/// Lists what each rank passed; ranks that have not arrived have no call.
std::string describe_mismatch(std::span<const std::optional<Call>> by_rank);

std::string describe_size_mismatch(const Call& call, int sender, std::uint64_t sent, int receiver,
                                   std::uint64_t expected);

}  // namespace plait::comm
