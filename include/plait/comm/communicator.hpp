#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "plait/comm/collective.hpp"
#include "plait/comm/engine.hpp"
#include "plait/comm/work.hpp"

namespace plait {

namespace comm {
class Session;
}

/// What a launcher (torchrun, mpirun, srun) says about this process.
struct Launch {
  std::string launcher;  ///< "torchrun", "mpirun", "srun" or "alone".
  int rank = 0;
  int size = 1;
  bool one_host = true;  ///< False when the launcher's variables show several hosts.

  static Launch from_environment();
};

/// The payload bytes that this rank's collectives have moved.
struct Traffic {
  std::uint64_t host_read = 0;     ///< Read from other ranks of the host.
  std::uint64_t host_written = 0;  ///< Written for them.
  std::uint64_t engine_sent = 0;
  std::uint64_t engine_received = 0;
};

/// A fixed group of ranks. Copies share the group.
///
/// Every rank must make the same collectives in the same order; sends and receives are independent
/// of that order. Any thread may call. A bad argument throws before anything is sent and leaves the
/// group usable. Any other error fails the group on every rank, for good, and leaves the outputs of
/// unfinished calls undefined. A blocking call never uses its tensors after it has returned.
class Communicator {
 public:
  /// All ranks of the launcher's job, or this process alone. `timeout` limits the meeting and
  /// becomes the default of each call; without it, PLAIT_TIMEOUT does.
  static Communicator from_environment(Timeout timeout = {});

  /// The ranks of an MPI communicator, given as its Fortran handle (`MPI_Comm_c2f`).
  static Communicator from_mpi_handle(int handle, Timeout timeout = {});

  /// The ranks that meet through `bootstrap`, which is not used after this returns.
  static Communicator connect(Bootstrap& bootstrap, Timeout timeout = {});

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

  /// For each rank, the number of its host. Hosts are numbered in order of their first rank.
  [[nodiscard]] const std::vector<int>& hosts() const;

  /// The name of what carries data between hosts; empty on one host.
  [[nodiscard]] std::string engine() const;

  /// Runs behind the collectives that were started before, and returns when it is done.
  void run(const Collective& call) const { execute(comm::Arguments(call)); }

  /// Checks the arguments, and runs the call in the background. `prepare` runs just ahead of it on
  /// the same thread, to wait for its inputs, say; if it throws, the group fails.
  [[nodiscard]] Work start(Collective call, std::function<void()> prepare = {}) const;

  void barrier() const { execute({Kind::barrier, {}, {}}); }
  void allreduce(const TensorView& tensor, ReduceOp op = {}) const {
    allreduce(tensor, tensor, op);
  }
  void allreduce(const TensorView& in, const TensorView& out, ReduceOp op = {}) const {
    execute({Kind::allreduce, in, out, op});
  }
  void reduce(const TensorView& in, const TensorView& out, int root, ReduceOp op = {}) const {
    execute({Kind::reduce, in, out, op, root});
  }
  void broadcast(const TensorView& tensor, int root) const {
    execute({Kind::broadcast, tensor, tensor, {}, root});
  }
  void allgather(const TensorView& in, const Parts& out) const {
    execute({Kind::allgather, in, out});
  }
  void gather(const TensorView& in, const Parts& out, int root) const {
    execute({Kind::gather, in, out, {}, root});
  }
  void scatter(const Parts& in, const TensorView& out, int root) const {
    execute({Kind::scatter, in, out, {}, root});
  }
  void reduce_scatter(const Parts& in, const TensorView& out, ReduceOp op = {}) const {
    execute({Kind::reduce_scatter, in, out, op});
  }
  void alltoall(const Parts& in, const Parts& out) const { execute({Kind::alltoall, in, out}); }

  /// These compress between hosts. All ranks end with the same bits, so a broadcast may also change
  /// the root's tensor, and an allgather a rank's own part of the output.
  void allreduce(const TensorView& in, const TensorView& out, ReduceOp op,
                 const Compression& compression) const {
    execute({Kind::allreduce, in, out, op, 0, &compression});
  }
  void broadcast(const TensorView& tensor, int root, const Compression& compression) const {
    execute({Kind::broadcast, tensor, tensor, {}, root, &compression});
  }
  void allgather(const TensorView& in, const Parts& out, const Compression& compression) const {
    execute({Kind::allgather, in, out, {}, 0, &compression});
  }

  /// Messages with the same ends and tag arrive in order. A send may wait for its receive, which
  /// must have the same dtype and element count. A rank may send to itself.
  void send(const TensorView& tensor, int destination, std::int64_t tag = 0, Timeout timeout = {},
            const std::optional<Compression>& compression = {}) const;

  /// Returns the sender, which matters with `any_source`.
  int recv(const TensorView& tensor, int source, std::int64_t tag = 0,  // NOLINT(*-nodiscard)
           Timeout timeout = {}) const;

  /// These never block. The group's timeout counts from the call of `Work::wait`.
  [[nodiscard]] Work isend(const TensorView& tensor, int destination, std::int64_t tag = 0,
                           const std::optional<Compression>& compression = {}) const;
  [[nodiscard]] Work irecv(const TensorView& tensor, int source, std::int64_t tag = 0) const;

  /// A collective. Ranks with the same `color` form a group, ordered by `key` and then by rank.
  /// A negative color joins none.
  [[nodiscard]] std::optional<Communicator> split(int color, int key = 0) const;

  [[nodiscard]] Seconds timeout() const;
  void set_timeout(Seconds timeout) const;

  /// Fails the group on every rank, which ends all of its calls.
  void abort(const std::string& reason = {}) const;

  /// Why the group has failed, or null.
  [[nodiscard]] std::exception_ptr failure() const;

  /// Finishes this rank's started collectives and sends, cancels its receives, and leaves the
  /// group. Not a collective. Dropping the last copy leaves too, but cancels what is unfinished.
  /// Both wait for running callbacks.
  void close() const;

  [[nodiscard]] Traffic traffic() const;

  /// The size of the buffers that this rank holds for the group: at most 8 MiB.
  [[nodiscard]] std::size_t staging_bytes() const;

 private:
  using Kind = Collective::Kind;

  explicit Communicator(std::shared_ptr<comm::Session> session);
  void execute(const comm::Arguments& call) const;

  std::shared_ptr<comm::Session> session_;
};

}  // namespace plait
