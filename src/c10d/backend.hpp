#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "c10d/compat.hpp"
#include "c10d/group.hpp"
#include "c10d/operands.hpp"
#include "c10d/store_bootstrap.hpp"
#include "c10d/work.hpp"

namespace plait::pytorch {

/// The "plait" backend of torch.distributed. A call with `asyncOp` false runs on the caller's
/// thread and returns no Work.
class Backend : public compat::Backend {
 public:
  /// Meets the other ranks through `store`. `global_ranks` is empty for the default group.
  Backend(const StorePtr& store, int rank, int size, std::chrono::milliseconds timeout,
          std::vector<std::int64_t> global_ranks, Host host);
  ~Backend() override;

  [[nodiscard]] const Group& group() const { return *group_; }

  // backend.cpp
  const std::string getBackendName() const override { return "plait"; }
  c10::intrusive_ptr<Options> getBackendOptions() override;
  std::uint64_t getSequenceNumberForGroup() override { return sequence_number_; }
  c10d::ErrorType getError() override;
  void setTimeout(std::chrono::milliseconds timeout) override;
  void abort() override;
  void shutdown() override;
  [[nodiscard]] bool supportsSplitting() const override { return true; }
  c10::intrusive_ptr<c10d::Backend> split(const StorePtr& store, const std::vector<int>& ranks,
                                          const c10::intrusive_ptr<Options>& options) override;
  void startCoalescing() override;
  WorkPtr endCoalescing() override;
  bool supportsTensorAlloc(c10::DeviceIndex /*device*/) override { return true; }
  at::Tensor allocateTensor(long count, at::TensorOptions options) override;
  std::shared_ptr<c10::Allocator> getMemAllocator() override;

  // calls.cpp
  WorkPtr barrier(const c10d::BarrierOptions& options) override;
  void monitoredBarrier(const c10d::BarrierOptions& options, bool wait_all_ranks) override;
  WorkPtr broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override;
  WorkPtr allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override;
  WorkPtr allreduce_coalesced(Tensors& tensors,
                              const c10d::AllreduceCoalescedOptions& options) override;
  WorkPtr reduce(Tensors& tensors, const c10d::ReduceOptions& options) override;
  WorkPtr allgather(std::vector<Tensors>& outputs, Tensors& inputs,
                    const c10d::AllgatherOptions& options) override;
  WorkPtr allgather_coalesced(std::vector<Tensors>& outputs_by_rank, Tensors& inputs,
                              const c10d::AllgatherOptions& options) override;
  WorkPtr all_gather_single(at::Tensor& output, at::Tensor& input,
                            const c10d::AllgatherOptions& options) override;
  WorkPtr all_gather_single_coalesced(Tensors& outputs, Tensors& inputs,
                                      const c10d::AllgatherOptions& options) override;
  WorkPtr gather(std::vector<Tensors>& outputs, Tensors& inputs,
                 const c10d::GatherOptions& options) override;
  WorkPtr gather_single(at::Tensor& output, at::Tensor& input,
                        const c10d::GatherOptions& options) override;
  WorkPtr scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                  const c10d::ScatterOptions& options) override;
  WorkPtr reduce_scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                         const c10d::ReduceScatterOptions& options) override;
  WorkPtr reduce_scatter_single(at::Tensor& output, at::Tensor& input,
                                const c10d::ReduceScatterOptions& options) override;
  WorkPtr reduce_scatter_single_coalesced(Tensors& outputs, Tensors& inputs,
                                          const c10d::ReduceScatterOptions& options) override;
  WorkPtr alltoall(Tensors& outputs, Tensors& inputs,
                   const c10d::AllToAllOptions& options) override;
  WorkPtr all_to_all_single(at::Tensor& output, at::Tensor& input,
                            std::vector<std::int64_t>& output_rows,
                            std::vector<std::int64_t>& input_rows,
                            const c10d::AllToAllOptions& options) override;
  WorkPtr send(Tensors& tensors, int destination, int tag) override;
  WorkPtr recv(Tensors& tensors, int source, int tag) override;
  WorkPtr recvAnysource(Tensors& tensors, int tag) override;
  WorkPtr allreduce_sparse(Tensors& tensors, const c10d::AllreduceOptions& options) override;

  /// Averages `tensor` in the background, with error feedback through a CPU tensor like it.
  WorkPtr average_compressed(const at::Tensor& tensor, const at::Tensor& residual,
                             Compression compression);

 private:
  using CallPtr = c10::intrusive_ptr<AsyncCall>;

  /// Makes a call of the collectives that `describe` returns for an Operands: one, or a vector.
  /// `next` runs when the last has succeeded.
  template <class CallOptions, class Describe>
  WorkPtr collective(CallName name, const CallOptions& options, Describe describe,
                     const Continuation& next = {});
  void run(CallName name, Operands& operands, std::span<const Collective> parts,
           const Continuation& next);
  WorkPtr start(CallName name, Operands operands, std::span<Collective> parts,
                const Continuation& next);
  WorkPtr receive(CallName name, Tensors& tensors, int source, int tag);

  /// Makes a Work, and lets `add_parts` start what it consists of.
  WorkPtr begin(CallName name, Operands operands, c10::function_ref<void(AsyncCall&)> add_parts);

  Host host_;
  std::shared_ptr<Group> group_;
  std::atomic<std::uint64_t> sequence_number_ = 0;

  std::atomic<bool> coalescing_ = false;
  std::mutex coalesced_mutex_;
  std::vector<CallPtr> coalesced_;
};

}  // namespace plait::pytorch
