#pragma once

// What every processor must compute alike. The constexpr functions also compile for a GPU.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "learn/processor.hpp"
#include "learn/random.hpp"

namespace plait::learn {

constexpr double leaky_relu_slope = 0.01;
constexpr double softplus_threshold = 20;  ///< Above it, softplus is the identity.

/// Each element draws a lot of 24 bits, by a hash that needs only 32-bit products. It is dropped
/// if its lot is below the threshold.
struct DropoutLots {
  static constexpr std::uint32_t first_factor = 0x9E3779B1;
  static constexpr std::uint32_t second_factor = 0x85EBCA6B;
  static constexpr std::uint32_t third_factor = 0xC2B2AE35;

  std::uint32_t low;
  std::uint32_t high;

  constexpr DropoutLots(const Dropout& dropout, std::int64_t row)
      : low(static_cast<std::uint32_t>(mix(dropout.seed, row))),
        high(static_cast<std::uint32_t>(mix(dropout.seed, row) >> 32)) {}

  [[nodiscard]] constexpr std::uint32_t lot(std::int64_t column) const {
    std::uint32_t hash = (static_cast<std::uint32_t>(column) + low) * first_factor;
    hash = (hash ^ (hash >> 16) ^ high) * second_factor;
    hash = (hash ^ (hash >> 13)) * third_factor;
    return hash >> 8;
  }

  static constexpr std::uint32_t threshold(const Dropout& dropout) {
    return static_cast<std::uint32_t>(dropout.probability * (1 << 24));
  }

  /// What the elements that stay are multiplied by.
  static constexpr double gain(const Dropout& dropout) {
    return dropout.probability < 1 ? 1 / (1 - dropout.probability) : 0;
  }
};

/// An update of Adam, as
///
///     g = gradient_scale * gradient + coupled_decay * weight
///     mean += mean_rate * (g - mean)
///     square = beta2 * square + square_rate * g * g
///     weight = kept * weight - step_size * mean / (root_scale * sqrt(square) + eps)
template <class T>
struct AdamFactors {
  T gradient_scale;
  T coupled_decay;
  T mean_rate;
  T beta2;
  T square_rate;
  T kept;
  T step_size;
  T root_scale;
  T eps;  ///< Never zero, or the weights' padding would become 0 / 0.

  explicit AdamFactors(const AdamStep& step)
      : gradient_scale(step.gradient_scale),
        coupled_decay(step.decoupled ? 0 : step.weight_decay),
        mean_rate(1 - step.beta1),
        beta2(step.beta2),
        square_rate(1 - step.beta2),
        kept(step.decoupled ? 1 - step.learning_rate * step.weight_decay : 1),
        step_size(step.learning_rate / (1 - std::pow(step.beta1, step.step))),
        root_scale(1 / std::sqrt(1 - std::pow(step.beta2, step.step))),
        eps(std::max<T>(step.eps, std::numeric_limits<T>::min())) {}
};

}  // namespace plait::learn
