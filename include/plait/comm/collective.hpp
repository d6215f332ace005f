#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "plait/codec/codec.hpp"
#include "plait/core/deadline.hpp"
#include "plait/core/reduce_op.hpp"
#include "plait/core/tensor.hpp"

namespace plait {

/// One part for each rank: a tensor cut evenly, a tensor cut by element counts, or a list.
struct Parts {
  TensorView whole;
  std::vector<std::int64_t> counts;
  std::vector<TensorView> list;

  Parts() = default;

  template <class Tensor>
    requires std::is_convertible_v<Tensor, TensorView>
  Parts(Tensor&& tensor)  // NOLINT(bugprone-forwarding-reference-overload)
      : whole(std::forward<Tensor>(tensor)) {}

  Parts(TensorView tensor, std::vector<std::int64_t> element_counts)
      : whole(std::move(tensor)), counts(std::move(element_counts)) {}

  Parts(std::vector<TensorView> tensors) : list(std::move(tensors)) {}
};

/// Lets an allreduce, allgather, broadcast or send compress what crosses between hosts. All ranks
/// of a collective pass the same bound. A relative one counts from the range over all of them.
struct Compression {
  ErrorBound bound;
  Level level = Level::small;

  /// Error feedback, for an allreduce that is repeated: elements like the input's, zeros at first.
  /// Each call adds them to its input, and leaves in them what it has rounded away.
  std::span<std::byte> residual{};
};

/// A collective call as a value, for `Communicator::run` and `Communicator::start`. Inputs and
/// outputs may overlap. An argument that only the root uses is ignored on the other ranks.
struct Collective {
  enum class Kind : std::uint8_t {
    barrier,
    allreduce,
    reduce,
    broadcast,
    allgather,
    gather,
    scatter,
    reduce_scatter,
    alltoall,
  };

  Kind kind = Kind::barrier;
  Parts input{};   ///< Only `whole`, unless the collective takes one input for each rank.
  Parts output{};  ///< Likewise.
  ReduceOp op{};
  int root = 0;
  Timeout timeout{};
  std::optional<Compression> compression{};

  static Collective barrier() { return {}; }
  static Collective allreduce(const TensorView& in, const TensorView& out, ReduceOp op = {}) {
    return {.kind = Kind::allreduce, .input = in, .output = out, .op = op};
  }
  static Collective reduce(const TensorView& in, const TensorView& out, int root,
                           ReduceOp op = {}) {
    return {.kind = Kind::reduce, .input = in, .output = out, .op = op, .root = root};
  }
  static Collective broadcast(const TensorView& tensor, int root) {
    return {.kind = Kind::broadcast, .input = tensor, .output = tensor, .root = root};
  }
  static Collective allgather(const TensorView& in, Parts out) {
    return {.kind = Kind::allgather, .input = in, .output = std::move(out)};
  }
  static Collective gather(const TensorView& in, Parts out, int root) {
    return {.kind = Kind::gather, .input = in, .output = std::move(out), .root = root};
  }
  static Collective scatter(Parts in, const TensorView& out, int root) {
    return {.kind = Kind::scatter, .input = std::move(in), .output = out, .root = root};
  }
  static Collective reduce_scatter(Parts in, const TensorView& out, ReduceOp op = {}) {
    return {.kind = Kind::reduce_scatter, .input = std::move(in), .output = out, .op = op};
  }
  static Collective alltoall(Parts in, Parts out) {
    return {.kind = Kind::alltoall, .input = std::move(in), .output = std::move(out)};
  }
};

std::string_view name(Collective::Kind kind);

namespace comm {

/// A call whose arguments are borrowed. Copying them would be a fifth of a small blocking call.
struct Arguments {
  struct Side {
    const TensorView* whole = nullptr;
    std::span<const std::int64_t> counts;
    std::span<const TensorView> list;

    Side() = default;
    Side(const TensorView& tensor) : whole(&tensor) {}
    Side(const Parts& parts) : whole(&parts.whole), counts(parts.counts), list(parts.list) {}
  };

  Collective::Kind kind;
  Side input;
  Side output;
  ReduceOp op;
  int root;
  const Compression* compression;
  Timeout timeout;

  Arguments(Collective::Kind what, Side in, Side out, ReduceOp reduction = {}, int root_rank = 0,
            const Compression* how = nullptr, Timeout limit = {})
      : kind(what),
        input(in),
        output(out),
        op(reduction),
        root(root_rank),
        compression(how),
        timeout(limit) {}
  explicit Arguments(const Collective& call)
      : Arguments(call.kind, call.input, call.output, call.op, call.root,
                  call.compression ? &*call.compression : nullptr, call.timeout) {}
};

}  // namespace comm

}  // namespace plait
