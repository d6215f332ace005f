#include <nanobind/stl/optional.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <string>
#include <utility>

#include "bindings/core/communicator.hpp"
#include "core/fail.hpp"

namespace plait::bindings {
namespace {

using nb::literals::operator""_a;
using Factor = std::optional<double>;

/// A collective whose arguments are being converted.
struct Call {
  const Communicator& group;
  Collective collective{};
  Loans loans{};
  nb::object result = nb::none();

  [[nodiscard]] bool at_root() const { return group.rank() == collective.root; }

  [[nodiscard]] Cut cut_input(nb::handle x, const Counts& counts) const {
    return {x, counts, group.size(), Access::read, "x"};
  }

  void read(Array x) { collective.input.whole = loans.hold(std::move(x)); }
  void read(nb::handle x) { read(borrow_array(x, Access::read, "x")); }
  void read(const Cut& x) { collective.input = loans.hold(x); }

  void write(nb::handle out, const char* name = "out") {
    collective.output.whole = loans.hold(borrow_array(out, Access::write, name));
    result = nb::borrow(out);
  }

  void write_parts(nb::handle out, const Counts& counts) {
    collective.output = loans.hold(Cut(out, counts, group.size(), Access::write, "out"));
    result = nb::borrow(out);
  }

  /// In place, unless there is an `out`.
  void read_and_write(nb::handle x, nb::handle out) {
    if (out.is_none()) {
      write(x, "x");
      collective.input.whole = collective.output.whole;
    } else {
      read(x);
      write(out);
    }
  }

  void join(nb::handle x, nb::handle out, const Counts& counts) {
    Array part = borrow_array(x, Access::read, "x");
    write_parts(out.is_none() ? new_joined(part, counts, group.size()) : nb::borrow(out), counts);
    read(std::move(part));
  }

  void share(nb::handle x, nb::handle out, const Counts& counts) {
    const Cut whole = cut_input(x, counts);
    read(whole);
    write(out.is_none() ? whole.new_part(group.rank()) : nb::borrow(out));
  }
};

void barrier(Call&) {}

void allreduce(Call& call, nb::handle x, nb::handle op, nb::handle out, Factor factor,
               nb::handle residual, Bound max_error, Bound rel_error, nb::handle level) {
  call.collective.op = to_reduce_op(op, factor);
  call.collective.compression = to_compression(max_error, rel_error, level, !residual.is_none());
  call.read_and_write(x, out);
  if (residual.is_none()) return;
  const TensorView view = call.loans.hold(borrow_array(residual, Access::write, "residual"));
  if (view.type() != call.collective.input.whole.type() || !view.contiguous() ||
      view.device() != Device()) {
    fail(ErrorCode::invalid_type, "residual must be a contiguous host array with the dtype of x");
  }
  call.collective.compression->residual = {static_cast<std::byte*>(view.data()), view.bytes()};
}

void reduce(Call& call, nb::handle x, int root, nb::handle op, nb::handle out, Factor factor) {
  call.collective.root = root;
  call.collective.op = to_reduce_op(op, factor);
  call.at_root() ? call.read_and_write(x, out) : call.read(x);
}

void broadcast(Call& call, nb::handle x, int root, Bound max_error, Bound rel_error,
               nb::handle level) {
  call.collective.root = root;
  call.collective.compression = to_compression(max_error, rel_error, level);
  const Access access =
      call.at_root() && !call.collective.compression ? Access::read : Access::write;
  call.read(borrow_array(x, access, "x"));
  call.collective.output.whole = call.collective.input.whole;
  call.result = nb::borrow(x);
}

void allgather(Call& call, nb::handle x, nb::handle out, const Counts& counts, Bound max_error,
               Bound rel_error, nb::handle level) {
  call.collective.compression = to_compression(max_error, rel_error, level);
  call.join(x, out, counts);
}

void gather(Call& call, nb::handle x, int root, nb::handle out, const Counts& counts) {
  call.collective.root = root;
  call.at_root() ? call.join(x, out, counts) : call.read(x);
}

void scatter(Call& call, nb::handle x, int root, nb::handle out, const Counts& counts) {
  call.collective.root = root;
  if (x.is_none() && out.is_none()) {
    fail(ErrorCode::invalid_argument, "x and out are both None; pass out= on a rank without x");
  }
  call.at_root() || out.is_none() ? call.share(x, out, counts) : call.write(out);
}

void reduce_scatter(Call& call, nb::handle x, nb::handle op, nb::handle out, const Counts& counts,
                    Factor factor) {
  call.collective.op = to_reduce_op(op, factor);
  call.share(x, out, counts);
}

void alltoall(Call& call, nb::handle x, nb::handle out, const Counts& counts,
              const Counts& out_counts) {
  const Cut sent = call.cut_input(x, counts);
  call.read(sent);
  call.write_parts(out.is_none() ? sent.new_whole(out_counts) : nb::borrow(out), out_counts);
}

/// Binds the blocking form of a collective, and the background form with an "i" before its name.
template <class... Args, class... Names>
void bind_forms(nb::class_<PythonCommunicator>& type, Collective::Kind kind, const char* name,
                void (*convert)(Call&, Args...), const char* doc, const Names&... names) {
  const auto prepare = [=](Call& call, Args... args, nb::handle timeout) {
    return_loans();
    call.collective.kind = kind;
    call.collective.timeout = to_timeout(timeout);
    convert(call, args...);
  };
  const auto run = [=](const PythonCommunicator& self, Args... args, nb::handle timeout) {
    Call call{*self};
    prepare(call, args..., timeout);
    without_gil([&] { self->run(call.collective); });
    return std::move(call.result);
  };
  const auto start = [=](nb::pointer_and_handle<PythonCommunicator> self, Args... args,
                         nb::handle timeout) {
    Call call{**self.p};
    prepare(call, args..., timeout);
    Work work = without_gil([&] { return call.group.start(std::move(call.collective)); });
    return std::make_unique<PythonWork>(std::move(work), std::move(call.loans),
                                        std::move(call.result), nb::borrow(self.h));
  };
  type.def(name, run, names..., "timeout"_a = nb::none(), doc);
  type.def(fmt::format("i{}", name).c_str(), start, names..., "timeout"_a = nb::none(),
           fmt::format("Starts `{}` in the background.", name).c_str());
}

}  // namespace

void bind_collectives(nb::class_<PythonCommunicator>& type) {
  using Kind = Collective::Kind;
  const auto x = "x"_a.none();
  const auto root = "root"_a = 0;
  const auto op = "op"_a = "sum";
  const auto out = "out"_a = nb::none();
  const auto factor = "factor"_a = nb::none();
  const auto counts = "counts"_a = nb::none();
  const auto max_error = "max_error"_a = nb::none();
  const auto rel_error = "rel_error"_a = nb::none();
  const auto level = "level"_a = nb::none();
  const nb::kw_only named;

  bind_forms(type, Kind::barrier, "barrier", &barrier, "Returns once every rank has called it.",
             named);
  bind_forms(
      type, Kind::allreduce, "allreduce", &allreduce,
      "Combines every rank's `x`, in place or into `out`, and returns the result. With a bound, "
      "what crosses between hosts is compressed, and `residual` adds error feedback.",
      x, op, named, out, factor, "residual"_a = nb::none(), max_error, rel_error, level);
  bind_forms(type, Kind::reduce, "reduce", &reduce,
             "Like `allreduce`, but only the root gets the result. The other ranks return None.", x,
             root, op, named, out, factor);
  bind_forms(type, Kind::broadcast, "broadcast", &broadcast,
             "Copies the root's `x` into every other rank's, and returns `x`.", x, root, named,
             max_error, rel_error, level);
  bind_forms(
      type, Kind::allgather, "allgather", &allgather,
      "Joins every rank's `x` along the first axis. `counts` gives each rank's number of rows, "
      "and `out` may be a list with an array for each rank.",
      x, named, out, counts, max_error, rel_error, level);
  bind_forms(type, Kind::gather, "gather", &gather,
             "Like `allgather`, but only the root gets the result. The other ranks return None.", x,
             root, named, out, counts);
  bind_forms(
      type, Kind::scatter, "scatter", &scatter,
      "Returns this rank's part of the root's `x`, which is a list or is cut along the first "
      "axis. The other ranks pass `out`, or an `x` that only lends its shape and dtype.",
      x, root, named, out, counts);
  bind_forms(
      type, Kind::reduce_scatter, "reduce_scatter", &reduce_scatter,
      "Combines every rank's `x` and returns this rank's part. `x` is a list, or is cut along the "
      "first axis, evenly or by `counts`.",
      x, op, named, out, counts, factor);
  bind_forms(
      type, Kind::alltoall, "alltoall", &alltoall,
      "Sends part i of `x` to rank i, and returns the parts that arrive, in rank order. `counts` "
      "and `out_counts` give the rows sent to and received from each rank.",
      x, named, out, counts, "out_counts"_a = nb::none());
}

}  // namespace plait::bindings
