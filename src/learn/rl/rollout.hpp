#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "learn/network.hpp"
#include "learn/rl/experience.hpp"
#include "learn/rl/specs.hpp"

namespace plait::learn {

/// The steps that PPO trains on, row by row, and then one more row for the value of where they led.
class Rollout {
 public:
  Rollout(const BufferSpec& spec, const Spaces& spaces);

  static void check_fits(const BufferSpec& spec, std::int64_t state_size, std::int64_t action_size);

  /// The transitions that are trained on, once it is full.
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::int64_t missing_rows() const {
    return (size_ - std::ssize(rewards)) / environments_ + 1;
  }
  [[nodiscard]] bool is_scored() const { return !returns.empty(); }

  void add(const Experience& step);
  void clear();

  /// Gives up the last row, whose states are where the one before it led. A full rollout stays.
  void end_episodes();

  /// Generalised advantage estimation (Schulman et al., 2016). Takes the values of `states` and of
  /// `cut_states`, and sets `values`, `advantages` and `returns`.
  void estimate(std::vector<float> state_values, Floats cut_values, double gamma, double lambda);

  /// The next minibatch's transitions. Each epoch has an order of its own, which `seed` decides.
  std::span<const std::int64_t> batch(std::int64_t size);

  [[nodiscard]] Records save() const;
  /// For a new rollout. Returns false, and stays empty, if the saved one had another size.
  bool load(const Records& saved);

  std::vector<float> states;
  std::vector<float> actions;
  std::vector<float> rewards;
  std::vector<float> cut_states;  ///< Where each truncated step led.

  // Once it is scored.
  std::vector<float> log_p;
  std::vector<float> values;
  std::vector<float> advantages;
  std::vector<float> returns;
  std::uint64_t seed = 0;
  std::int64_t used = 0;  ///< Transitions, over all epochs.

 private:
  template <class Self, class Visit>
  static void for_each_list(Self& self, const Visit& visit);

  std::int64_t environments_;
  std::int64_t size_;
  std::int64_t state_size_;
  std::vector<std::uint8_t> endings_;
  std::vector<std::int64_t> order_;
  std::int64_t epoch_ = -1;  ///< That of `order_`.
};

}  // namespace plait::learn
