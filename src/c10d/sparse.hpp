#pragma once

#include <ATen/core/Tensor.h>

#include "c10d/operands.hpp"
#include "plait/comm/communicator.hpp"

namespace plait::pytorch {

/// The sum of a sparse COO tensor over all ranks. The ranks exchange their shapes and entry counts,
/// then their entries, and each adds those up in rank order, so all get the same bits.
class SparseSum {
 public:
  SparseSum(at::Tensor tensor, int ranks);

  /// The exchange of shapes and counts.
  Collective begin(Operands& operands);

  /// The rest, which leaves the sum for `operands` to deliver.
  void finish(const Communicator& communicator, Timeout timeout, Operands& operands) const;

 private:
  void check_shapes(const Communicator& communicator) const;

  at::Tensor tensor_;
  at::Tensor indices_;  ///< One row for each entry, on the host, like the values.
  at::Tensor values_;
  at::Tensor header_;
  at::Tensor headers_;
};

}  // namespace plait::pytorch
