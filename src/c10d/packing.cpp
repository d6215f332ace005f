#include "c10d/packing.hpp"

#include <ATen/MemoryOverlap.h>

#include <cstddef>
#include <string>

#include "plait/core/error.hpp"

namespace plait::pytorch {
namespace {

constexpr std::size_t max_packed_bytes = std::size_t{256} << 10;

}  // namespace

bool worth_packing(const Tensors& tensors, const Communicator& communicator) {
  // Within a host, a small collective costs less than torch's copies do.
  if (tensors.size() <= 2 || communicator.engine().empty()) return false;
  std::size_t bytes = 0;
  for (const at::Tensor& tensor : tensors) {
    if (tensor.dtype() != tensors[0].dtype() || tensor.device() != tensors[0].device() ||
        tensor.layout() != at::kStrided ||
        at::has_internal_overlap(tensor) == at::MemOverlap::Yes) {
      return false;
    }
    bytes += tensor.numel() * tensor.element_size();
  }
  return bytes <= max_packed_bytes;
}

PackedCounts::PackedCounts(const Tensors& tensors) {
  for (const at::Tensor& tensor : tensors) {
    extremes_.insert(extremes_.end(), {tensor.numel(), -tensor.numel()});
  }
}

Collective PackedCounts::compare() { return Collective::allreduce(extremes_, extremes_, Op::max); }

void PackedCounts::check(const Communicator& communicator) const {
  for (std::size_t i = 0; i < extremes_.size(); i += 2) {
    const std::int64_t most = extremes_[i];
    const std::int64_t fewest = -extremes_[i + 1];
    if (most == fewest) continue;
    const std::string message =
        c10::str("the ranks disagree about a coalesced all_reduce: tensor ", i / 2, " has ", fewest,
                 " elements on one rank and ", most, " on another");
    communicator.abort(message);
    throw Error(ErrorCode::mismatch, message);
  }
}

}  // namespace plait::pytorch
