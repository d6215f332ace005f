#pragma once

#include <memory>
#include <optional>

#include "comm/cluster.hpp"
#include "plait/comm/communicator.hpp"

namespace plait::comm {

/// Runs one checked collective at a time, in the host or across hosts.
class Executor {
 public:
  explicit Executor(Group& group);

  /// Whatever goes wrong once the other ranks are involved fails the group.
  void run(Plan& plan, Timeout timeout);

  [[nodiscard]] Traffic traffic() const;
  [[nodiscard]] std::size_t private_bytes() const;

 private:
  Group& group_;
  Host host_;
  std::optional<Cluster> cluster_;
};

}  // namespace plait::comm
