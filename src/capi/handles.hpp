#pragma once

#include <optional>
#include <string>

#include "capi/barrier.hpp"
#include "plait/comm/communicator.hpp"
#include "plait_comm.h"

struct plait_comm {
  plait::Communicator group;
  std::string engine = group.engine();
};

struct plait_work {
  /// Set before the handle is given out. The handle is made first, so that no call starts and then
  /// finds no memory for it.
  std::optional<plait::Work> work;
};

namespace plait::capi {

inline const Communicator& group_of(plait_comm_t comm) { return required(comm, "comm").group; }

inline Timeout to_timeout(double seconds) { return seconds == 0 ? Timeout() : Seconds(seconds); }

}  // namespace plait::capi
