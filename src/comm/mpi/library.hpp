#pragma once

#include <mpi.h>

#include <memory>
#include <string_view>
#include <vector>

#include "plait/comm/engine.hpp"

namespace plait::mpi {

void check(int result, std::string_view call);

/// Starts MPI unless the program has. Then Plait also ends it, when the program exits cleanly.
void ensure_started();

[[nodiscard]] bool finalized();

/// Requests that are cancelled when they are dropped, or when the program ends MPI first.
class Requests {
 public:
  explicit Requests(std::size_t count);
  Requests(const Requests&) = delete;
  Requests& operator=(const Requests&) = delete;
  ~Requests();

  /// Returns false if some request could not be stopped.
  bool cancel();

  std::vector<MPI_Request> handles;
  std::vector<bool> is_receive;
};

/// Takes over `communicator`.
std::shared_ptr<Engine> make_engine(MPI_Comm communicator);

}  // namespace plait::mpi
