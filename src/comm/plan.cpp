#include "comm/plan.hpp"

#include "comm/coding.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/reduce.hpp"

namespace plait::comm {
namespace {

std::uint64_t part_hash(int sender, int receiver, std::uint64_t bytes) {
  const std::uint64_t pair =
      static_cast<std::uint64_t>(sender) << 32 | static_cast<std::uint32_t>(receiver);
  std::uint64_t hash = (pair + 1) * 0x9E3779B97F4A7C15 + bytes;
  hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93;
  hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93;
  return hash ^ hash >> 32;
}

/// Turns the input or the output of a call into regions.
class Side {
 public:
  Side(Plan& plan, bool is_output)
      : plan_(plan), is_output_(is_output), regions_(is_output ? plan.outputs : plan.inputs) {}

  void add(const Arguments::Side& parts, bool split) {
    if (!split) {
      if (!parts.list.empty() || !parts.counts.empty()) {
        fail(ErrorCode::invalid_argument, "{} takes one tensor as its {}", name(), role());
      }
      regions_.push_back(checked(*parts.whole));
    } else if (!parts.list.empty()) {
      check_length(parts.list.size(), "tensors");
      for (const TensorView& tensor : parts.list) regions_.push_back(checked(tensor));
    } else {
      cut(parts);
    }
  }

 private:
  [[nodiscard]] std::string_view name() const { return plan_.pattern().name; }
  [[nodiscard]] std::string_view role() const { return is_output_ ? "output" : "input"; }

  Region checked(const TensorView& tensor) {
    check_tensor(tensor, is_output_, name());
    if (plan_.inputs.empty() && plan_.outputs.empty()) plan_.call.type = tensor.type();
    if (tensor.type() != plan_.call.type) {
      fail(ErrorCode::invalid_type, "the tensors of {} must have one dtype, but {} follows {}",
           name(), describe(tensor.type(), tensor.bytes()), info(plan_.call.type.dtype).name);
    }
    return Region(tensor);
  }

  void check_length(std::size_t length, std::string_view things) const {
    if (length != static_cast<std::size_t>(plan_.size)) {
      fail(ErrorCode::invalid_argument, "the {} of {} has {} {}; it needs one for each of {} ranks",
           role(), name(), length, things, plan_.size);
    }
  }

  void cut(const Arguments::Side& parts) {
    const Region whole = checked(*parts.whole);
    const bool even = parts.counts.empty();
    if (!even) check_length(parts.counts.size(), "counts");
    const std::int64_t total = parts.whole->count();
    const std::int64_t share = total / plan_.size;
    const std::size_t element = parts.whole->type().bytes;
    std::int64_t used = 0;
    for (int rank = 0; rank < plan_.size; ++rank) {
      const std::int64_t count = even ? share : parts.counts[rank];
      if (count < 0 || count > total - used) refuse_cut(total, even);
      regions_.push_back(whole.slice(static_cast<std::size_t>(used) * element,
                                     static_cast<std::size_t>(count) * element));
      used += count;
    }
    if (used != total) refuse_cut(total, even);
  }

  [[noreturn]] void refuse_cut(std::int64_t total, bool even) const {
    if (even) {
      fail(ErrorCode::invalid_argument,
           "the {} of {} has {} elements, which {} ranks cannot share evenly; give counts", role(),
           name(), total, plan_.size);
    }
    fail(ErrorCode::invalid_argument,
         "the counts for the {} of {} must not be negative and must add up to its {} elements",
         role(), name(), total);
  }

  Plan& plan_;
  bool is_output_;
  std::vector<Region>& regions_;
};

void check_compressible(const Arguments& call, const Compression& compression) {
  const bool sums =
      call.kind == Kind::allreduce &&
      (call.op.kind == Op::sum || call.op.kind == Op::avg || call.op.kind == Op::premul_sum);
  const bool copies = call.kind == Kind::allgather || call.kind == Kind::broadcast;
  if (!sums && !(copies && compression.residual.empty())) {
    fail(ErrorCode::invalid_argument,
         "this {} cannot be compressed; a bound suits allgather, broadcast and an allreduce with "
         "sum, avg or premul_sum, and a residual only the last",
         name(call.kind));
  }
  check_compression(compression, *call.input.whole);
  if (sums) check_compression(compression, *call.output.whole);
  if (call.kind == Kind::broadcast) check_tensor(*call.input.whole, true, "a compressed broadcast");
}

}  // namespace

void check_rank(int rank, int size, std::string_view role) {
  if (rank < 0 || rank >= size) {
    fail(ErrorCode::invalid_argument, "the {} is {}, but the ranks are 0 to {}", role, rank,
         size - 1);
  }
}

void check_tensor(const TensorView& tensor, bool is_output, std::string_view call) {
  if (tensor.device().kind != Device::Kind::cpu) {
    fail(ErrorCode::invalid_type, "{} takes tensors in host memory; copy this one to the CPU",
         call);
  }
  if (is_output && tensor.read_only()) {
    fail(ErrorCode::invalid_argument, "{} would write to a read-only tensor; pass a writable one",
         call);
  }
}

void Plan::assign(const Arguments& collective, int own_rank, int ranks) {
  if (static_cast<std::size_t>(collective.kind) >= patterns.size()) {
    fail(ErrorCode::invalid_argument, "{} is not a collective", static_cast<int>(collective.kind));
  }
  if (collective.timeout) checked_timeout(*collective.timeout);
  reset({.kind = collective.kind, .type = {}}, own_rank, ranks);
  if (collective.compression != nullptr) {
    check_compressible(collective, *collective.compression);
    compression = collective.compression;
    call.compressed = true;
  }
  if (call.kind == Kind::barrier) return;
  if (pattern().rooted()) {
    check_rank(collective.root, size, "root");
    call.root = collective.root;
  }
  if (sends(rank)) Side(*this, false).add(collective.input, pattern().split_input);
  if (receives(rank) && !(call.kind == Kind::broadcast && rank == call.root)) {
    Side(*this, true).add(collective.output, pattern().split_output);
    if (sends(rank) && to(rank).bytes() != from(rank).bytes()) {
      fail(ErrorCode::invalid_argument,
           "in {}, rank {}'s own part is {} in the input but {} in the output", pattern().name,
           rank, describe(call.type, to(rank).bytes()), describe(call.type, from(rank).bytes()));
    }
  }
  if (pattern().reduces) {
    check_reducible(call.type.dtype, collective.op);
    call.op = collective.op.kind;
    factor = collective.op.factor;
  }
  seal();
}

void Plan::reset(const Call& header, int own_rank, int ranks) {
  call = header;
  factor = 1;
  compression = nullptr;
  rank = own_rank;
  size = ranks;
  inputs.clear();
  outputs.clear();
  aliased = false;
}

void Plan::seal() {
  call.bytes = 0;
  for (const Region& part : inputs.empty() ? outputs : inputs) {
    call.bytes = std::max<std::uint64_t>(call.bytes, part.bytes());
  }
  call.balance = 0;
  if (!pattern().may_be_uneven()) return;
  for (int other = 0; other < size; ++other) {
    if (other == rank) continue;
    call.balance += part_hash(rank, other, to(other).bytes());
    call.balance -= part_hash(other, rank, from(other).bytes());
  }
}

}  // namespace plait::comm
