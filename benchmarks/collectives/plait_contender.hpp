#pragma once

#include "peers/contender.hpp"
#include "plait/comm/communicator.hpp"

namespace plait::bench {

class PlaitContender : public Contender {
 public:
  /// The ranks meet through `peer`. With `as_engine`, its MPI also carries data between hosts.
  PlaitContender(Peer& peer, bool as_engine);

  void run(const Call& call) override;

 private:
  Communicator communicator_;
  int rank_;
  int size_;
};

}  // namespace plait::bench
