#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "learn/network.hpp"
#include "learn/specs.hpp"

namespace plait::learn {

/// Adam, AdamW or SGD with a schedule, over a network's flat weights.
class Optimizer {
 public:
  Optimizer(const OptimizerSpec& spec, ScheduleSpec schedule, Processor& processor,
            Network& network);

  /// It overwrites the deferred parts of `gradient`. `reached` is as `Network::reached` gives it.
  void update(const Array& gradient, double gradient_scale, std::span<const std::uint8_t> reached);

  [[nodiscard]] double learning_rate() const;
  void set_learning_rate(double rate);
  [[nodiscard]] std::int64_t updates() const { return updates_; }

  [[nodiscard]] Records save() const;

  /// Returns false if the state is another kind of optimizer's. Then only the schedule goes on.
  bool load(const Records& saved);

 private:
  /// `gradient` is that of elements from `first` on, in parameters that are at their update number
  /// `step`.
  void update_range(const Array& gradient, double scale, double rate, std::int64_t first,
                    std::int64_t step);

  OptimizerSpec spec_;
  ScheduleSpec schedule_;
  Processor& processor_;
  Network& network_;
  std::vector<std::pair<std::string, Buffer>> moments_;
  std::vector<std::int64_t> steps_;  ///< For each parameter, the updates that reached it.
  std::int64_t updates_ = 0;
  std::array<double, 2> set_rate_{-1, 0};  ///< A rate that the caller set, and the update then.
};

}  // namespace plait::learn
