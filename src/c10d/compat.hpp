#pragma once

// Every difference between the C++ interfaces of the supported PyTorch releases. The rest of the
// layer is written against the newest.

#include <torch/version.h>

#include <cstdint>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <vector>

#define PLAIT_TORCH_RELEASE (TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR)

static_assert(PLAIT_TORCH_RELEASE >= 211, "Plait needs PyTorch 2.11 or newer");

namespace plait::pytorch {

using WorkPtr = c10::intrusive_ptr<c10d::Work>;
using Tensors = std::vector<at::Tensor>;

namespace compat {

#if PLAIT_TORCH_RELEASE >= 216
using Work = c10d::Work;
#else
class Work : public c10d::Work {
 public:
  using c10d::Work::Work;
  [[nodiscard]] virtual bool hasFutureResult() const = 0;
};
#endif

#if PLAIT_TORCH_RELEASE >= 214
using PreMulSumSupplement = c10d::PreMulSumSupplement;
using Backend = c10d::Backend;
#else
using PreMulSumSupplement = c10d::NCCLPreMulSumSupplement;

/// Forwards the older names to the present ones.
class Backend : public c10d::Backend {
 public:
  using c10d::Backend::Backend;

  virtual WorkPtr all_gather_single(at::Tensor&, at::Tensor&, const c10d::AllgatherOptions&) = 0;
  virtual WorkPtr all_gather_single_coalesced(Tensors&, Tensors&,
                                              const c10d::AllgatherOptions&) = 0;
  virtual WorkPtr gather_single(at::Tensor&, at::Tensor&, const c10d::GatherOptions&) = 0;
  virtual WorkPtr reduce_scatter_single(at::Tensor&, at::Tensor&,
                                        const c10d::ReduceScatterOptions&) = 0;
  virtual WorkPtr reduce_scatter_single_coalesced(Tensors&, Tensors&,
                                                  const c10d::ReduceScatterOptions&) = 0;
  virtual WorkPtr all_to_all_single(at::Tensor&, at::Tensor&, std::vector<std::int64_t>&,
                                    std::vector<std::int64_t>&, const c10d::AllToAllOptions&) = 0;

  WorkPtr _allgather_base(at::Tensor& output, at::Tensor& input,
                          const c10d::AllgatherOptions& options) final {
    return all_gather_single(output, input, options);
  }
  WorkPtr allgather_into_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                          const c10d::AllgatherOptions& options) final {
    return all_gather_single_coalesced(outputs, inputs, options);
  }
  WorkPtr _reduce_scatter_base(at::Tensor& output, at::Tensor& input,
                               const c10d::ReduceScatterOptions& options) final {
    return reduce_scatter_single(output, input, options);
  }
  WorkPtr reduce_scatter_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                          const c10d::ReduceScatterOptions& options) final {
    return reduce_scatter_single_coalesced(outputs, inputs, options);
  }
  WorkPtr alltoall_base(at::Tensor& output, at::Tensor& input,
                        std::vector<std::int64_t>& output_rows,
                        std::vector<std::int64_t>& input_rows,
                        const c10d::AllToAllOptions& options) final {
    return all_to_all_single(output, input, output_rows, input_rows, options);
  }

  // Sequence numbers start at 0 on every rank, so there is nothing to agree on.
  void setSequenceNumberForGroup() final {}
};
#endif

}  // namespace compat
}  // namespace plait::pytorch
