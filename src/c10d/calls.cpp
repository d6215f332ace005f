// Each c10d call as the communicator's.

#include <algorithm>
#include <type_traits>
#include <utility>

#include "c10d/backend.hpp"
#include "c10d/packing.hpp"
#include "c10d/sparse.hpp"

namespace plait::pytorch {
namespace {

using c10d::OpType;

Timeout to_timeout(std::chrono::milliseconds timeout) {
  return timeout == c10d::kUnsetTimeout ? Timeout() : Timeout(timeout);
}

ReduceOp to_op(const c10d::ReduceOp& op) {
  switch (op.op_) {
      // clang-format off
    case c10d::ReduceOp::SUM: return Op::sum;
    case c10d::ReduceOp::AVG: return Op::avg;
    case c10d::ReduceOp::PRODUCT: return Op::product;
    case c10d::ReduceOp::MIN: return Op::min;
    case c10d::ReduceOp::MAX: return Op::max;
    case c10d::ReduceOp::BAND: return Op::band;
    case c10d::ReduceOp::BOR: return Op::bor;
    case c10d::ReduceOp::BXOR: return Op::bxor;
    // clang-format on
    default:
      break;
  }
  const auto* factor = dynamic_cast<const compat::PreMulSumSupplement*>(op.supplement_.get());
  TORCH_CHECK_VALUE(op.op_ == c10d::ReduceOp::PREMUL_SUM && factor != nullptr,
                    "Plait: got reduce op number ", static_cast<int>(op.op_),
                    "; expected one of ReduceOp's, and PREMUL_SUM with its factor");
  const at::Tensor& tensor = factor->tensor_factor;
  return {Op::premul_sum, tensor.defined() ? tensor.item<double>() : factor->double_factor};
}

/// c10d passes a list where one process once drove several GPUs.
template <class Item>
Item& only(std::vector<Item>& items) {
  TORCH_CHECK_VALUE(items.size() == 1, "Plait: got a list of ", items.size(),
                    " where one item is expected; use one process for each device");
  return items.front();
}

int to_root(std::int64_t root) {
  TORCH_CHECK_VALUE(std::in_range<int>(root), "Plait: got root ", root, ", which is no rank");
  return static_cast<int>(root);
}

/// The parts of a tensor that is cut along its first axis: by `rows`, or else evenly.
Parts cut_rows(TensorView view, const at::Tensor& tensor, const std::vector<std::int64_t>& rows,
               int ranks) {
  const std::int64_t total = tensor.dim() == 0 ? 1 : tensor.size(0);
  if (rows.empty()) {
    TORCH_CHECK_VALUE(total % ranks == 0, "Plait: got ", total, " rows to divide among ", ranks,
                      " ranks; pass a multiple of that, or split sizes");
    return view;
  }
  std::vector<std::int64_t> counts;
  std::int64_t left = total;
  for (const std::int64_t part : rows) {
    if (part < 0 || part > left) break;
    left -= part;
    counts.push_back(part == 0 ? 0 : part * (tensor.numel() / total));
  }
  TORCH_CHECK_VALUE(left == 0 && counts.size() == rows.size(), "Plait: got split sizes ",
                    at::IntArrayRef(rows), "; expected them to add up to the tensor's ", total,
                    " rows");
  return {std::move(view), std::move(counts)};
}

/// One collective for each output and its input.
template <class Describe>
std::vector<Collective> pairwise(const Tensors& outputs, const Tensors& inputs, Describe describe) {
  TORCH_CHECK_VALUE(outputs.size() == inputs.size(), "Plait: got ", outputs.size(), " outputs for ",
                    inputs.size(), " inputs; expected one for each");
  std::vector<Collective> parts;
  parts.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) parts.push_back(describe(outputs[i], inputs[i]));
  return parts;
}

}  // namespace

template <class CallOptions, class Describe>
WorkPtr Backend::collective(CallName name, const CallOptions& options, Describe describe,
                            const Continuation& next) {
  Operands operands(options.asyncOp || at::hasCallbacks());
  auto described = group_->translating([&] { return describe(operands); });
  std::span<Collective> parts;
  if constexpr (std::is_same_v<decltype(described), Collective>) {
    parts = {&described, 1};
  } else {
    parts = described;
  }
  for (Collective& part : parts) part.timeout = to_timeout(options.timeout);
  if (options.asyncOp) return start(name, std::move(operands), parts, next);
  run(name, operands, parts, next);
  return nullptr;
}

WorkPtr Backend::barrier(const c10d::BarrierOptions& options) {
  return collective({OpType::BARRIER, "plait:barrier"}, options,
                    [](Operands&) { return Collective::barrier(); });
}

// Every barrier that times out names the ranks that are missing, so this one needs nothing more.
void Backend::monitoredBarrier(const c10d::BarrierOptions& options, bool /*wait_all_ranks*/) {
  c10d::BarrierOptions blocking = options;
  blocking.asyncOp = false;
  barrier(blocking);
}

WorkPtr Backend::broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) {
  return collective({OpType::BROADCAST, "plait:broadcast"}, options, [&](Operands& use) {
    const int root = to_root(options.rootRank);
    return Collective::broadcast(use.update(only(tensors), root == rank_, root != rank_), root);
  });
}

WorkPtr Backend::allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) {
  if (only(tensors).is_sparse()) return allreduce_sparse(tensors, options);
  return collective({OpType::ALLREDUCE, "plait:all_reduce"}, options, [&](Operands& use) {
    const TensorView view = use.update(tensors.front());
    return Collective::allreduce(view, view, to_op(options.reduceOp));
  });
}

WorkPtr Backend::allreduce_sparse(Tensors& tensors, const c10d::AllreduceOptions& options) {
  TORCH_CHECK_VALUE(options.reduceOp.op_ == c10d::ReduceOp::SUM, "Plait: got ",
                    name(to_op(options.reduceOp).kind),
                    " for a sparse tensor, which can only be summed; pass its to_dense()");
  const auto sum = std::make_shared<SparseSum>(only(tensors), size_);
  return collective(
      {OpType::_ALLREDUCE_SPARSE, "plait:sparse_all_reduce"}, options,
      [&](Operands& use) { return sum->begin(use); },
      [sum, group = group_, timeout = to_timeout(options.timeout)](Operands& use) {
        sum->finish(group->communicator(), timeout, use);
      });
}

WorkPtr Backend::average_compressed(const at::Tensor& tensor, const at::Tensor& residual,
                                    Compression compression) {
  TORCH_CHECK_VALUE(
      residual.is_cpu() && residual.is_contiguous() && residual.dtype() == tensor.dtype(),
      "Plait: expected a residual on the CPU, contiguous and of the tensor's dtype");
  c10d::AllreduceOptions options;
  options.asyncOp = true;
  return collective({OpType::ALLREDUCE, "plait:all_reduce_compressed"}, options,
                    [&](Operands& use) {
                      const TensorView view = use.update(tensor);
                      // As an input it is kept alive, and stays out of the result.
                      const TensorView kept = use.read(residual);
                      compression.residual = {static_cast<std::byte*>(kept.data()), kept.bytes()};
                      Collective call = Collective::allreduce(view, view, Op::avg);
                      call.compression = compression;
                      return call;
                    });
}

WorkPtr Backend::allreduce_coalesced(Tensors& tensors,
                                     const c10d::AllreduceCoalescedOptions& options) {
  const CallName name{OpType::ALLREDUCE_COALESCED, "plait:all_reduce"};
  const auto reducing = [op = to_op(options.reduceOp)](const TensorView& view) {
    return Collective::allreduce(view, view, op);
  };
  if (worth_packing(tensors, group_->communicator())) {
    const auto counts = std::make_shared<PackedCounts>(tensors);
    return collective(
        name, options,
        [&](Operands& use) {
          return std::vector{reducing(use.update_packed(tensors)), counts->compare()};
        },
        [counts, group = group_](Operands&) { counts->check(group->communicator()); });
  }
  return collective(name, options, [&](Operands& use) {
    std::vector<Collective> parts;
    parts.reserve(tensors.size());
    for (const at::Tensor& tensor : tensors) parts.push_back(reducing(use.update(tensor)));
    return parts;
  });
}

WorkPtr Backend::reduce(Tensors& tensors, const c10d::ReduceOptions& options) {
  return collective({OpType::REDUCE, "plait:reduce"}, options, [&](Operands& use) {
    const int root = to_root(options.rootRank);
    const TensorView view = use.update(only(tensors), true, root == rank_);
    return Collective::reduce(view, view, root, to_op(options.reduceOp));
  });
}

WorkPtr Backend::allgather(std::vector<Tensors>& outputs, Tensors& inputs,
                           const c10d::AllgatherOptions& options) {
  return collective({OpType::ALLGATHER, "plait:all_gather"}, options, [&](Operands& use) {
    Parts out = use.write(only(outputs));
    return Collective::allgather(use.read(only(inputs)), std::move(out));
  });
}

WorkPtr Backend::allgather_coalesced(std::vector<Tensors>& outputs_by_rank, Tensors& inputs,
                                     const c10d::AllgatherOptions& options) {
  return collective({OpType::ALLGATHER_COALESCED, "plait:all_gather"}, options, [&](Operands& use) {
    std::vector<Collective> parts;
    for (const at::Tensor& input : inputs)
      parts.push_back(Collective::allgather(use.read(input), {}));
    for (const Tensors& outputs : outputs_by_rank) {
      TORCH_CHECK_VALUE(outputs.size() == inputs.size(), "Plait: got ", outputs.size(),
                        " outputs of a rank for ", inputs.size(), " inputs; expected one for each");
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        parts[i].output.list.push_back(use.write(outputs[i]));
      }
    }
    return parts;
  });
}

WorkPtr Backend::all_gather_single(at::Tensor& output, at::Tensor& input,
                                   const c10d::AllgatherOptions& options) {
  return collective({OpType::_ALLGATHER_BASE, "plait:all_gather"}, options, [&](Operands& use) {
    Parts out = use.write(output);
    return Collective::allgather(use.read(input), std::move(out));
  });
}

WorkPtr Backend::all_gather_single_coalesced(Tensors& outputs, Tensors& inputs,
                                             const c10d::AllgatherOptions& options) {
  return collective({OpType::ALLGATHER_COALESCED, "plait:all_gather"}, options, [&](Operands& use) {
    return pairwise(outputs, inputs, [&](const at::Tensor& output, const at::Tensor& input) {
      Parts out = use.write(output);
      return Collective::allgather(use.read(input), std::move(out));
    });
  });
}

WorkPtr Backend::gather(std::vector<Tensors>& outputs, Tensors& inputs,
                        const c10d::GatherOptions& options) {
  return collective({OpType::GATHER, "plait:gather"}, options, [&](Operands& use) {
    const int root = to_root(options.rootRank);
    Parts out = root == rank_ ? use.write(only(outputs)) : Parts();
    return Collective::gather(use.read(only(inputs)), std::move(out), root);
  });
}

WorkPtr Backend::gather_single(at::Tensor& output, at::Tensor& input,
                               const c10d::GatherOptions& options) {
  return collective({OpType::GATHER, "plait:gather"}, options, [&](Operands& use) {
    const int root = to_root(options.rootRank);
    Parts out = root == rank_ ? Parts(use.write(output)) : Parts();
    return Collective::gather(use.read(input), std::move(out), root);
  });
}

WorkPtr Backend::scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                         const c10d::ScatterOptions& options) {
  return collective({OpType::SCATTER, "plait:scatter"}, options, [&](Operands& use) {
    const int root = to_root(options.rootRank);
    const TensorView out = use.write(only(outputs));
    return Collective::scatter(root == rank_ ? use.read(only(inputs)) : Parts(), out, root);
  });
}

WorkPtr Backend::reduce_scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                                const c10d::ReduceScatterOptions& options) {
  return collective({OpType::REDUCE_SCATTER, "plait:reduce_scatter"}, options, [&](Operands& use) {
    const TensorView out = use.write(only(outputs));
    return Collective::reduce_scatter(use.read(only(inputs)), out, to_op(options.reduceOp));
  });
}

WorkPtr Backend::reduce_scatter_single(at::Tensor& output, at::Tensor& input,
                                       const c10d::ReduceScatterOptions& options) {
  const CallName name{OpType::_REDUCE_SCATTER_BASE, "plait:reduce_scatter"};
  return collective(name, options, [&](Operands& use) {
    const TensorView out = use.write(output);
    return Collective::reduce_scatter(use.read(input), out, to_op(options.reduceOp));
  });
}

WorkPtr Backend::reduce_scatter_single_coalesced(Tensors& outputs, Tensors& inputs,
                                                 const c10d::ReduceScatterOptions& options) {
  return collective({OpType::REDUCE_SCATTER, "plait:reduce_scatter"}, options, [&](Operands& use) {
    return pairwise(outputs, inputs, [&](const at::Tensor& output, const at::Tensor& input) {
      const TensorView out = use.write(output);
      return Collective::reduce_scatter(use.read(input), out, to_op(options.reduceOp));
    });
  });
}

WorkPtr Backend::alltoall(Tensors& outputs, Tensors& inputs, const c10d::AllToAllOptions& options) {
  return collective({OpType::ALLTOALL, "plait:all_to_all"}, options, [&](Operands& use) {
    Parts out = use.write(outputs);
    return Collective::alltoall(use.read(inputs), std::move(out));
  });
}

WorkPtr Backend::all_to_all_single(at::Tensor& output, at::Tensor& input,
                                   std::vector<std::int64_t>& output_rows,
                                   std::vector<std::int64_t>& input_rows,
                                   const c10d::AllToAllOptions& options) {
  return collective({OpType::ALLTOALL_BASE, "plait:all_to_all"}, options, [&](Operands& use) {
    Parts out = cut_rows(use.write(output), output, output_rows, size_);
    return Collective::alltoall(cut_rows(use.read(input), input, input_rows, size_),
                                std::move(out));
  });
}

WorkPtr Backend::send(Tensors& tensors, int destination, int tag) {
  Operands operands(true);
  const TensorView view = operands.update(only(tensors), true, false);
  operands.await_streams();
  return begin({OpType::SEND, "plait:send"}, std::move(operands), [&](AsyncCall& call) {
    call.follow(group_->communicator().isend(view, destination, tag));
  });
}

WorkPtr Backend::recv(Tensors& tensors, int source, int tag) {
  TORCH_CHECK_VALUE(source != any_source, "Plait: got source ", source, "; expected 0 to ",
                    size_ - 1, ", or None for any");
  return receive({OpType::RECV, "plait:recv"}, tensors, source, tag);
}

WorkPtr Backend::recvAnysource(Tensors& tensors, int tag) {
  return receive({OpType::RECVANYSOURCE, "plait:recvAnySource"}, tensors, any_source, tag);
}

WorkPtr Backend::receive(CallName name, Tensors& tensors, int source, int tag) {
  Operands operands(true);
  const TensorView view = operands.update(only(tensors), false, true);
  return begin(name, std::move(operands), [&](AsyncCall& call) {
    call.follow(group_->communicator().irecv(view, source, tag));
  });
}

}  // namespace plait::pytorch
