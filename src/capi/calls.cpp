#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "capi/compression.hpp"
#include "capi/handles.hpp"
#include "capi/tensor.hpp"
#include "core/fail.hpp"

using plait::Collective;
using plait::Communicator;
using plait::ErrorCode;
using plait::fail;
using plait::Parts;
using plait::TensorView;
using plait::capi::group_of;
using plait::capi::guarded;
using plait::capi::to_timeout;
using plait::capi::to_view;

namespace {

static_assert(PLAIT_ANY_SOURCE == plait::any_source);
static_assert(PLAIT_PREMUL_SUM == static_cast<int>(plait::Op::premul_sum));

/// Also clears the place for the handle, so that it is NULL after a failure.
plait_options_t checked_options(const plait_options_t* options) {
  if (options == nullptr) return plait_options();
  if (options->size != sizeof(plait_options_t)) {
    fail(ErrorCode::invalid_argument,
         "the options have the size {}, not {}; make them with plait_options() or PLAIT_OPTIONS, "
         "from this version's header",
         options->size, sizeof(plait_options_t));
  }
  if (options->work != nullptr) *options->work = nullptr;
  return *options;
}

plait::ReduceOp to_reduce_op(plait_op_t op, const plait_options_t* options) {
  if (op < PLAIT_SUM || op > PLAIT_PREMUL_SUM) {
    fail(ErrorCode::invalid_argument, "an op is {}; pass a plait_op_t such as PLAIT_SUM",
         static_cast<int>(op));
  }
  if (op != PLAIT_PREMUL_SUM) {
    if (options == nullptr || options->factor == 0) return static_cast<plait::Op>(op);
    fail(ErrorCode::invalid_argument, "the options have a factor; only PLAIT_PREMUL_SUM takes one");
  }
  if (options == nullptr) {
    fail(ErrorCode::invalid_argument, "PLAIT_PREMUL_SUM needs options with a factor");
  }
  return {plait::Op::premul_sum, options->factor};
}

std::optional<plait::Compression> to_compression(const plait_options_t* options,
                                                 const TensorView& input) {
  if (options == nullptr) return std::nullopt;
  if (options->compression == nullptr) {
    if (options->residual == nullptr) return std::nullopt;
    fail(ErrorCode::invalid_argument, "the options have a residual; it needs a compression too");
  }
  return plait::Compression{plait::capi::bound_of(*options->compression),
                            plait::capi::level_of(*options->compression),
                            {static_cast<std::byte*>(options->residual),
                             options->residual != nullptr ? input.bytes() : 0}};
}

Parts to_parts(const plait_parts_t& parts, const Communicator& group) {
  if (parts.list == nullptr) {
    if (parts.counts == nullptr) return to_view(parts.whole);
    return {to_view(parts.whole), {parts.counts, parts.counts + group.size()}};
  }
  if (parts.counts != nullptr) {
    fail(ErrorCode::invalid_argument, "parts have both counts and a list; set one of them");
  }
  std::vector<TensorView> list;
  list.reserve(group.size());
  for (int rank = 0; rank < group.size(); ++rank) list.push_back(to_view(parts.list[rank]));
  return list;
}

template <class Start>
void start_into(plait_work_t* handle, const Start& start) {
  auto made = std::make_unique<plait_work>();
  made->work = start();
  *handle = made.release();
}

template <class Describe>
plait_result_t collective(plait_comm_t comm, const plait_options_t* options,
                          const Describe& describe) {
  return guarded([&] {
    const plait_options_t chosen = checked_options(options);
    const Communicator& group = group_of(comm);
    Collective call = describe(group);
    call.timeout = to_timeout(chosen.timeout);
    call.compression = to_compression(options, call.input.whole);
    if (chosen.work == nullptr) return group.run(call);
    start_into(chosen.work, [&] { return group.start(std::move(call)); });
  });
}

template <class Run, class Start>
plait_result_t message(const plait_options_t* options, const Run& run, const Start& start) {
  return guarded([&] {
    const plait_options_t chosen = checked_options(options);
    if (chosen.work == nullptr) return run(to_timeout(chosen.timeout));
    if (chosen.timeout != 0) {
      fail(ErrorCode::invalid_argument,
           "a message in the background takes no timeout; pass it to plait_work_wait");
    }
    start_into(chosen.work, start);
  });
}

}  // namespace

plait_result_t plait_barrier(plait_comm_t comm, const plait_options_t* options) {
  return collective(comm, options, [](const Communicator&) { return Collective::barrier(); });
}

plait_result_t plait_allreduce(plait_comm_t comm, plait_tensor_t in, plait_tensor_t out,
                               plait_op_t op, const plait_options_t* options) {
  return collective(comm, options, [&](const Communicator&) {
    return Collective::allreduce(to_view(in), to_view(out), to_reduce_op(op, options));
  });
}

plait_result_t plait_reduce(plait_comm_t comm, plait_tensor_t in, plait_tensor_t out, int root,
                            plait_op_t op, const plait_options_t* options) {
  return collective(comm, options, [&](const Communicator& group) {
    return Collective::reduce(to_view(in), group.rank() == root ? to_view(out) : TensorView(), root,
                              to_reduce_op(op, options));
  });
}

plait_result_t plait_broadcast(plait_comm_t comm, plait_tensor_t tensor, int root,
                               const plait_options_t* options) {
  return collective(comm, options, [&](const Communicator&) {
    return Collective::broadcast(to_view(tensor), root);
  });
}

plait_result_t plait_allgather(plait_comm_t comm, plait_tensor_t in, plait_parts_t out,
                               const plait_options_t* options) {
  return collective(comm, options, [&](const Communicator& group) {
    return Collective::allgather(to_view(in), to_parts(out, group));
  });
}

plait_result_t plait_gather(plait_comm_t comm, plait_tensor_t in, plait_parts_t out, int root,
                            const plait_options_t* options) {
  return collective(comm, options, [&](const Communicator& group) {
    return Collective::gather(to_view(in), group.rank() == root ? to_parts(out, group) : Parts(),
                              root);
  });
}

plait_result_t plait_scatter(plait_comm_t comm, plait_parts_t in, plait_tensor_t out, int root,
                             const plait_options_t* options) {
  return collective(comm, options, [&](const Communicator& group) {
    return Collective::scatter(group.rank() == root ? to_parts(in, group) : Parts(), to_view(out),
                               root);
  });
}

plait_result_t plait_reduce_scatter(plait_comm_t comm, plait_parts_t in, plait_tensor_t out,
                                    plait_op_t op, const plait_options_t* options) {
  return collective(comm, options, [&](const Communicator& group) {
    return Collective::reduce_scatter(to_parts(in, group), to_view(out), to_reduce_op(op, options));
  });
}

plait_result_t plait_alltoall(plait_comm_t comm, plait_parts_t in, plait_parts_t out,
                              const plait_options_t* options) {
  return collective(comm, options, [&](const Communicator& group) {
    return Collective::alltoall(to_parts(in, group), to_parts(out, group));
  });
}

plait_result_t plait_send(plait_comm_t comm, plait_tensor_t tensor, int destination, int64_t tag,
                          const plait_options_t* options) {
  return message(
      options,
      [&](plait::Timeout timeout) {
        const TensorView view = to_view(tensor);
        group_of(comm).send(view, destination, tag, timeout, to_compression(options, view));
      },
      [&] {
        const TensorView view = to_view(tensor);
        return group_of(comm).isend(view, destination, tag, to_compression(options, view));
      });
}

plait_result_t plait_recv(plait_comm_t comm, plait_tensor_t tensor, int source, int64_t tag,
                          int* sender, const plait_options_t* options) {
  int found = -1;
  const plait_result_t result = message(
      options,
      [&](plait::Timeout timeout) {
        found = group_of(comm).recv(to_view(tensor), source, tag, timeout);
      },
      [&] { return group_of(comm).irecv(to_view(tensor), source, tag); });
  if (sender != nullptr) *sender = found;
  return result;
}
