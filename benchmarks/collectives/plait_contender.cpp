#include "plait_contender.hpp"

#include <stdexcept>

namespace plait::bench {
namespace {

// Plait's MPI plug-in fits one MPI, and this fits them all.
class PeerBootstrap : public Bootstrap {
 public:
  explicit PeerBootstrap(Peer& peer) : peer_(peer) {}

  [[nodiscard]] int rank() const override { return peer_.rank(); }
  [[nodiscard]] int size() const override { return peer_.size(); }

  std::vector<std::string> allgather(const std::string& mine, Seconds /*timeout*/) override {
    std::string all(mine.size() * size(), '\0');
    peer_.allgather_bytes(mine.data(), all.data(), static_cast<int>(mine.size()));
    std::vector<std::string> parts(size());
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parts[i] = all.substr(i * mine.size(), mine.size());
    }
    return parts;
  }

 private:
  Peer& peer_;
};

Communicator connect(Peer& peer, bool as_engine) {
  if (as_engine) return Communicator::from_mpi_handle(peer.mpi_handle());
  PeerBootstrap bootstrap(peer);
  return Communicator::connect(bootstrap);
}

}  // namespace

PlaitContender::PlaitContender(Peer& peer, bool as_engine)
    : communicator_(connect(peer, as_engine)), rank_(peer.rank()), size_(peer.size()) {
  if (as_engine && communicator_.engine().empty()) {
    throw std::runtime_error("the ranks were meant to span hosts, but Plait sees one host");
  }
}

void PlaitContender::run(const Call& call) {
  const auto part = [&](float* data) { return TensorView(data, call.count); };
  const auto whole = [&](float* data) {
    return TensorView(data, static_cast<std::size_t>(call.count) * size_);
  };
  switch (call.kind) {
    case Kind::barrier:
      communicator_.barrier();
      break;
    case Kind::allreduce:
      communicator_.allreduce(part(call.output));
      break;
    case Kind::reduce:
      communicator_.reduce(part(call.output), part(call.output), root);
      break;
    case Kind::broadcast:
      communicator_.broadcast(part(call.output), root);
      break;
    case Kind::allgather:
      communicator_.allgather(part(call.input), whole(call.output));
      break;
    case Kind::gather:
      communicator_.gather(part(call.input), whole(call.output), root);
      break;
    case Kind::scatter:
      communicator_.scatter(whole(call.input), part(call.output), root);
      break;
    case Kind::reduce_scatter:
      communicator_.reduce_scatter(whole(call.input), part(call.output));
      break;
    case Kind::alltoall:
      communicator_.alltoall(whole(call.input), whole(call.output));
      break;
    case Kind::sendrecv:
      if (rank_ % 2 == 1) {
        communicator_.recv(part(call.output), rank_ - 1);
      } else if (rank_ + 1 < size_) {
        communicator_.send(part(call.output), rank_ + 1);
      }
      break;
  }
}

}  // namespace plait::bench
