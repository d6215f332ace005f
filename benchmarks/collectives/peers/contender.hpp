#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace plait::bench {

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
  sendrecv,  ///< Each even rank sends to the next rank, if there is one.
};

inline constexpr int root = 0;

/// Reductions are sums. Allreduce, reduce, broadcast and sendrecv use `output` alone, in place.
struct Call {
  Kind kind;
  float* input;
  float* output;
  int count;  ///< The elements of one rank's part.
};

class Contender {
 public:
  virtual ~Contender() = default;

  /// Returns when this rank's share of the call is done.
  virtual void run(const Call& call) = 0;
};

/// The library that Plait is compared with. It also starts the ranks.
class Peer : public Contender {
 public:
  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  [[nodiscard]] virtual std::string version() const = 0;

  /// The Fortran handle of the MPI communicator of all ranks.
  [[nodiscard]] virtual int mpi_handle() const = 0;

  virtual void allgather_bytes(const void* mine, void* all, int bytes) = 0;

  /// Moves what a finished call has left queued.
  virtual void progress() = 0;
};

/// Times Plait and `peer` in turn, and returns the exit status. The arguments are
///
///     PROGRAM FOLDER CPU[,CPU...] EFFORT host|engine COLLECTIVE:BYTES...
///
/// FOLDER holds the file `gate` and receives `rounds.jsonl`. With `engine`, Plait crosses hosts on
/// the peer's MPI.
int time_collectives(Peer& peer, std::span<char*> arguments);

}  // namespace plait::bench
