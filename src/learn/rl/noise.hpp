#pragma once

#include <span>
#include <vector>

#include "learn/rl/member.hpp"
#include "learn/rl/random.hpp"
#include "learn/rl/specs.hpp"

namespace plait::learn {

/// Gaussian noise, or an Ornstein-Uhlenbeck process, on actions or on a network's weights.
class Noise {
 public:
  /// The noise is kept within ±`clip`, if that is above 0.
  Noise(const NoiseSpec& spec, double sigma, double clip)
      : spec_(spec), sigma_(sigma), clip_(clip) {}

  [[nodiscard]] bool is_silent() const { return sigma_ == 0; }

  /// `wanted` are the actions before they were clamped, whose spread adaptive noise follows.
  void add_to(std::span<float> actions, Floats wanted, Random& random);

  /// Gives `copy` the weights of `original`, with noise.
  void perturb(const Member& original, Member& copy, Random& random);

  /// Takes the process of each environment whose episode has ended back to 0. That of the weights
  /// serves them all, and goes by the first.
  void restart(std::span<const Ending> endings, std::size_t action_size);

  std::vector<float> process;  ///< Empty for Gaussian noise.

 private:
  void size_process(std::size_t count);
  /// `first` is where `values` lies in the process.
  void add(std::span<float> values, Floats original, std::size_t first, Random& random);

  const NoiseSpec& spec_;
  double sigma_;
  double clip_;
  std::vector<float> normals_;
};

}  // namespace plait::learn
