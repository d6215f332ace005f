#pragma once

#include <array>
#include <memory>
#include <vector>

#include "learn/rl/experience.hpp"
#include "learn/rl/random.hpp"
#include "learn/rl/specs.hpp"

namespace plait::learn {

/// How PPO's actions follow from the outputs of its network, which end in the value.
class Distribution {
 public:
  virtual ~Distribution() = default;

  /// The likeliest actions, or a draw if `random` is given. Returns the shape of one.
  virtual Shape act(Arrays outputs, Random* random, std::vector<float>& actions) = 0;

  /// Throws for actions that cannot have come from it.
  virtual void check(Floats /*actions*/) const {}

  /// Sets each sample's log-likelihood, but for terms that no weight changes. Returns the mean
  /// entropy.
  virtual double score(Arrays outputs, Floats actions, std::span<float> log_p) = 0;

  /// For the last `score`: the gradients, with respect to the first two outputs, of the sum of
  /// `slopes` times the log-likelihoods, plus `entropy_slope` times each sample's entropy.
  virtual std::array<Floats, 2> gradients(Floats slopes, float entropy_slope) = 0;
};

/// `spec` must outlive it.
std::unique_ptr<Distribution> make_distribution(const ActorSpec& spec);

}  // namespace plait::learn
