#pragma once

#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <array>
#include <string>

#include "contender.hpp"

namespace plait::bench {

/// MPI's default error handler ends the job, so no result code is read here.
class MpiPeer : public Peer {
 public:
  MpiPeer() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  [[nodiscard]] int mpi_handle() const override { return MPI_Comm_c2f(MPI_COMM_WORLD); }

  [[nodiscard]] std::string version() const override {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    return text.data();
  }

  void allgather_bytes(const void* mine, void* all, int bytes) override {
    MPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, MPI_COMM_WORLD);
  }

  void progress() override {
    int found = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  }

  void run(const Call& call) override {
    const auto [kind, input, output, count] = call;
    switch (kind) {
      case Kind::barrier:
        MPI_Barrier(MPI_COMM_WORLD);
        break;
      case Kind::allreduce:
        MPI_Allreduce(MPI_IN_PLACE, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        break;
      case Kind::reduce:
        MPI_Reduce(rank_ == root ? MPI_IN_PLACE : output, rank_ == root ? output : nullptr, count,
                   MPI_FLOAT, MPI_SUM, root, MPI_COMM_WORLD);
        break;
      case Kind::broadcast:
        MPI_Bcast(output, count, MPI_FLOAT, root, MPI_COMM_WORLD);
        break;
      case Kind::allgather:
        MPI_Allgather(input, count, MPI_FLOAT, output, count, MPI_FLOAT, MPI_COMM_WORLD);
        break;
      case Kind::gather:
        MPI_Gather(input, count, MPI_FLOAT, output, count, MPI_FLOAT, root, MPI_COMM_WORLD);
        break;
      case Kind::scatter:
        MPI_Scatter(input, count, MPI_FLOAT, output, count, MPI_FLOAT, root, MPI_COMM_WORLD);
        break;
      case Kind::reduce_scatter:
        MPI_Reduce_scatter_block(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        break;
      case Kind::alltoall:
        MPI_Alltoall(input, count, MPI_FLOAT, output, count, MPI_FLOAT, MPI_COMM_WORLD);
        break;
      case Kind::sendrecv:
        if (rank_ % 2 == 1) {
          MPI_Recv(output, count, MPI_FLOAT, rank_ - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else if (rank_ + 1 < size_) {
          MPI_Send(output, count, MPI_FLOAT, rank_ + 1, 0, MPI_COMM_WORLD);
        }
        break;
    }
  }

 private:
  int rank_ = 0;
  int size_ = 1;
};

/// The whole of `main` for a peer that stands on MPI.
template <class SomePeer>
int time_beside(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  {
    SomePeer peer;
    const int status = time_collectives(peer, {argv, static_cast<std::size_t>(argc)});
    if (status != 0) MPI_Abort(MPI_COMM_WORLD, status);
  }
  MPI_Finalize();
  return 0;
}

}  // namespace plait::bench
