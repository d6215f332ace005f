#pragma once

#include <memory>
#include <string>

#include "plait/comm/communicator.hpp"

namespace plait::comm {

/// The ranks of the launcher's job: through a socket on one host, and otherwise through MPI.
std::unique_ptr<Bootstrap> launcher_bootstrap(Seconds timeout);

/// Ranks of one host that know the same `job` name. Rank 0 listens, and the others call.
std::unique_ptr<Bootstrap> socket_bootstrap(const std::string& job, int rank, int size);

/// Without a handle: MPI_COMM_WORLD, after starting MPI if the program has not.
std::unique_ptr<Bootstrap> mpi_bootstrap(const int* handle, Seconds timeout);

/// The MPI plug-in's `plait_mpi_bootstrap`, whose result the caller owns.
using MpiBootstrapMaker = Bootstrap*(const int* handle, double timeout_seconds);

}  // namespace plait::comm
