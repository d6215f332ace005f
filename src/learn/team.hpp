#pragma once

#include <functional>

namespace plait::learn {

/// Threads to spread a call over. They are libtorch's, so that two pools never fight for the cores.
class Team {
 public:
  virtual ~Team() = default;

  /// How many threads a call may use now.
  [[nodiscard]] virtual int team_size() const = 0;

  /// Calls `task` once with each number below `tasks`, and returns when all are done. It must not
  /// throw.
  virtual void spread(int tasks, const std::function<void(int)>& task) = 0;
};

}  // namespace plait::learn
