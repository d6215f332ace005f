#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "learn/rl/experience.hpp"
#include "learn/rl/specs.hpp"

namespace plait::learn {

/// The bounds of each component of an action. Its functions take batches of actions.
class Bounds {
 public:
  explicit Bounds(const ActorSpec& spec) : spec_(spec) {}

  /// Must come first. Throws unless there are bounds for an action of this size.
  void fit(std::size_t size);

  [[nodiscard]] float low(std::size_t component) const { return low_[component]; }
  [[nodiscard]] float high(std::size_t component) const { return high_[component]; }
  [[nodiscard]] std::size_t size() const { return low_.size(); }

  void clamp(std::span<float> actions) const;

  /// 0 if the bounds hold it, and else their middle. Networks learn badly far from where they
  /// start.
  [[nodiscard]] float origin(std::size_t component) const;
  void subtract_origin(std::span<float> actions) const;

  /// Between the bounds and [-1, 1].
  void from_unit(std::span<float> actions) const;
  void to_unit(std::span<float> actions) const;

 private:
  template <class Map>
  void apply(std::span<float> actions, const Map& map) const;

  const ActorSpec& spec_;
  std::vector<float> low_;
  std::vector<float> high_;
};

}  // namespace plait::learn
