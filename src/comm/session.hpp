#pragma once

#include <memory>
#include <optional>

#include "comm/mailroom.hpp"
#include "comm/queue.hpp"

namespace plait::comm {

/// One rank's membership of a group: what every copy of a `Communicator` refers to.
class Session {
 public:
  /// A split passes its end on the parent's network, which it then shares.
  struct Inheritance {
    std::shared_ptr<Network> network;
    Channel::End end;
  };

  /// How often forming a group calls `Bootstrap::allgather`, and with how many bytes each time.
  static constexpr int meeting_rounds = 2;
  static constexpr std::size_t meeting_bytes = 32;

  Session(Bootstrap& bootstrap, Seconds timeout, const std::optional<Inheritance>& inheritance);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  void leave();

  const std::shared_ptr<Group> group;
  const std::shared_ptr<Queue> queue;
  const std::shared_ptr<Mailroom> mailroom;
};

}  // namespace plait::comm
