#pragma once

#include <cstdint>
#include <vector>

#include "c10d/compat.hpp"
#include "plait/comm/communicator.hpp"

namespace plait::pytorch {

/// Whether copying coalesced tensors into one costs less than a collective for each.
bool worth_packing(const Tensors& tensors, const Communicator& communicator);

/// Packing hides where each tensor ends, so the ranks compare that in a collective of its own.
class PackedCounts {
 public:
  explicit PackedCounts(const Tensors& tensors);

  /// This object must outlive the collective.
  Collective compare();

  /// After the collective: fails the group if the ranks differ.
  void check(const Communicator& communicator) const;

 private:
  std::vector<std::int64_t> extremes_;  ///< Each count and its negative, for one maximum.
};

}  // namespace plait::pytorch
