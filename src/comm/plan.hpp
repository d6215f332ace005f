#pragma once

#include <vector>

#include "comm/call.hpp"
#include "core/region.hpp"

namespace plait::comm {

/// One rank's side of a collective, as regions. Reused, so that a call allocates nothing.
struct Plan {
  Call call;
  double factor = 1;
  const Compression* compression = nullptr;
  int rank = 0;
  int size = 1;
  std::vector<Region> inputs;   ///< None, one, or one for each rank.
  std::vector<Region> outputs;  ///< Likewise.
  /// Some output begins where an input for another rank does. Each chunk of the inputs must then
  /// have been read before that chunk of any output is written.
  bool aliased = false;

  /// Checks a user's call. Its views must outlive the plan.
  void assign(const Arguments& collective, int own_rank, int ranks);

  /// For Plait's own calls: `reset`, add the regions, `seal`.
  void reset(const Call& header, int own_rank, int ranks);
  void seal();

  [[nodiscard]] const Pattern& pattern() const { return call.pattern(); }
  [[nodiscard]] bool sends(int who) const { return !pattern().root_sends || who == call.root; }
  [[nodiscard]] bool receives(int who) const {
    return !pattern().root_receives || who == call.root;
  }

  /// Whether this rank needs nothing from the others.
  [[nodiscard]] bool only_sends() const {
    return pattern().root_sends ? sends(rank) : !receives(rank);
  }

  /// Empty where nothing goes that way.
  [[nodiscard]] Region to(int receiver) const {
    if (inputs.empty() || !receives(receiver)) return {};
    return inputs[pattern().split_input ? receiver : 0];
  }
  [[nodiscard]] Region from(int sender) const {
    if (outputs.empty() || !sends(sender)) return {};
    return outputs[pattern().split_output ? sender : 0];
  }
};

void check_rank(int rank, int size, std::string_view role);

/// Throws for a tensor that is not in host memory, or is a read-only output.
void check_tensor(const TensorView& tensor, bool is_output, std::string_view call);

}  // namespace plait::comm
