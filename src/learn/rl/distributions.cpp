#include "learn/rl/distributions.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/fail.hpp"
#include "learn/rl/algorithm.hpp"

namespace plait::learn {
namespace {

constexpr double log_root_two_pi = 0.91893853320467274;

struct Tail {
  double log_mass;
  double slope;  ///< Of `log_mass`.
};

/// Of a standard normal variable, below `t`.
Tail tail(double t) {
  const double log_density = -t * t / 2 - log_root_two_pi;
  if (t < -30) return {log_density - std::log(-t - 1 / t), -t - 1 / t};
  const double mass = std::erfc(-t / std::numbers::sqrt2) / 2;
  return {std::log(mass), std::exp(log_density) / mass};
}

/// A Gaussian that is clamped to the bounds, or squashed into them by tanh. Every draw beyond a
/// bound gives the same action, so that action's likelihood is the whole tail's (Fujita and Maeda,
/// 2018). The same holds where float32 can no longer tell tanh from 1.
class Gaussian final : public Distribution {
 public:
  explicit Gaussian(const ActorSpec& spec)
      : bounds_(spec), is_squashed_(spec.kind == ActorSpec::Kind::squashed) {}

  Shape act(Arrays outputs, Random* random, std::vector<float>& actions) override {
    take(outputs);
    actions.assign_range(means_);
    if (random) {
      random->fill_normal(actions);
      for (std::size_t i = 0; i < actions.size(); ++i) {
        actions[i] = means_[i] + std::exp(log_sigma(i)) * actions[i];
      }
    }
    if (is_squashed_) {
      for (float& action : actions) action = std::tanh(action);
      bounds_.from_unit(actions);
    }
    bounds_.clamp(actions);
    return sample_shape(outputs[0].shape);
  }

  double score(Arrays outputs, Floats actions, std::span<float> log_p) override {
    take(outputs);
    mean_slopes_.resize(actions.size());
    log_sigma_slopes_.resize(actions.size());
    std::ranges::fill(log_p, 0);
    double entropy = 0;
    const std::size_t size = bounds_.size();
    for (std::size_t component = 0; component < size; ++component) {
      const auto [lowest, highest] = inner_bounds(component);
      for (std::size_t row = 0, i = component; row < log_p.size(); ++row, i += size) {
        const float action = std::clamp(actions[i], lowest, highest);
        const float inverse_sigma = std::exp(-log_sigma(i));
        const float z = (drawn(action, component) - means_[i]) * inverse_sigma;
        entropy += log_sigma(i) + 0.5 + log_root_two_pi;
        if (action > lowest && action < highest) {
          log_p[row] += -z * z / 2 - log_sigma(i);
          mean_slopes_[i] = z * inverse_sigma;
          log_sigma_slopes_[i] = z * z - 1;
        } else {
          const float sign = action == lowest ? 1 : -1;
          const auto [log_mass, slope] = tail(sign * z);
          log_p[row] += static_cast<float>(log_mass);
          mean_slopes_[i] = -sign * static_cast<float>(slope) * inverse_sigma;
          log_sigma_slopes_[i] = -sign * static_cast<float>(slope) * z;
        }
      }
    }
    return entropy / static_cast<double>(log_p.size());
  }

  std::array<Floats, 2> gradients(Floats slopes, float entropy_slope) override {
    const std::size_t size = bounds_.size();
    for (std::size_t row = 0; row < slopes.size(); ++row) {
      for (std::size_t i = row * size; i < (row + 1) * size; ++i) {
        mean_slopes_[i] *= slopes[row];
        const bool is_free = log_sigma(i) == log_sigmas_[i];
        log_sigma_slopes_[i] = is_free ? log_sigma_slopes_[i] * slopes[row] + entropy_slope : 0;
      }
    }
    return {mean_slopes_, log_sigma_slopes_};
  }

 private:
  void take(Arrays outputs) {
    check_gaussian(outputs);
    bounds_.fit(outputs[0].shape.count(1));
    means_ = outputs[0].as<const float>();
    log_sigmas_ = outputs[1].as<const float>();
  }

  [[nodiscard]] float log_sigma(std::size_t i) const {
    return std::clamp(log_sigmas_[i], least_log_sigma, most_log_sigma);
  }

  /// Actions at or beyond these stand for a tail.
  [[nodiscard]] std::pair<float, float> inner_bounds(std::size_t component) const {
    const float low = bounds_.low(component);
    const float high = bounds_.high(component);
    if (!is_squashed_) return {low, high};
    const float grain = std::numeric_limits<float>::epsilon() * std::max({-low, high, high - low});
    const float margin = std::min(16 * grain, (high - low) / 4);
    return {low + margin, high - margin};
  }

  /// The value of the Gaussian that gave this action.
  [[nodiscard]] float drawn(float action, std::size_t component) const {
    if (!is_squashed_) return action;
    return std::log((action - bounds_.low(component)) / (bounds_.high(component) - action)) / 2;
  }

  Bounds bounds_;
  bool is_squashed_;
  Floats means_;
  Floats log_sigmas_;
  std::vector<float> mean_slopes_;
  std::vector<float> log_sigma_slopes_;
};

/// One of several actions, by its number from 0. The first output holds the logits.
class Categorical final : public Distribution {
 public:
  Shape act(Arrays outputs, Random* random, std::vector<float>& actions) override {
    take(outputs);
    actions.resize(log_shares_.size() / choices_);
    for (std::size_t row = 0; row < actions.size(); ++row) {
      const Floats logs = Floats(log_shares_).subspan(row * choices_, choices_);
      std::size_t choice = std::ranges::max_element(logs) - logs.begin();
      if (random) {
        double rest = random->uniform();
        const auto found =
            std::ranges::find_if(logs, [&](float log) { return (rest -= std::exp(log)) < 0; });
        if (found != logs.end()) choice = found - logs.begin();
      }
      actions[row] = std::isnan(logs[choice]) ? logs[choice] : static_cast<float>(choice);
    }
    return {1};
  }

  void check(Floats actions) const override {
    for (const float action : actions) {
      if (action < 0 || action >= static_cast<float>(choices_) || action != std::floor(action)) {
        fail(ErrorCode::invalid_argument,
             "the action is {}, but must be a whole number from 0 to {}", action, choices_ - 1);
      }
    }
  }

  double score(Arrays outputs, Floats actions, std::span<float> log_p) override {
    take(outputs);
    check(actions);
    actions_ = actions;
    entropies_.assign(log_p.size(), 0);
    for (std::size_t row = 0; row < log_p.size(); ++row) {
      const Floats logs = Floats(log_shares_).subspan(row * choices_, choices_);
      log_p[row] = logs[static_cast<std::size_t>(actions[row])];
      for (const float log : logs) entropies_[row] -= std::exp(log) * log;
    }
    return std::ranges::fold_left(entropies_, 0.0, std::plus()) / static_cast<double>(log_p.size());
  }

  std::array<Floats, 2> gradients(Floats slopes, float entropy_slope) override {
    for (std::size_t row = 0; row < slopes.size(); ++row) {
      const auto values = std::span(log_shares_).subspan(row * choices_, choices_);
      for (float& value : values) {
        value = -std::exp(value) * (slopes[row] + entropy_slope * (value + entropies_[row]));
      }
      values[static_cast<std::size_t>(actions_[row])] += slopes[row];
    }
    return {log_shares_, {}};
  }

 private:
  void take(Arrays outputs) {
    choices_ = outputs[0].shape.count(1);
    if (choices_ == 0) fail(ErrorCode::invalid_argument, "the network gives no logits");
    log_shares_.assign_range(outputs[0].as<const float>());
    for (std::size_t first = 0; first < log_shares_.size(); first += choices_) {
      const auto logits = std::span(log_shares_).subspan(first, choices_);
      const float highest = std::ranges::max(logits);
      float sum = 0;
      for (const float logit : logits) sum += std::exp(logit - highest);
      // A logit of minus infinity masks an action, and must not turn the entropy into NaN.
      for (float& logit : logits) logit = std::max(logit - highest - std::log(sum), -1e30F);
    }
  }

  std::size_t choices_ = 0;
  std::vector<float> log_shares_;
  std::vector<float> entropies_;
  Floats actions_;
};

}  // namespace

std::unique_ptr<Distribution> make_distribution(const ActorSpec& spec) {
  if (spec.kind == ActorSpec::Kind::categorical) return std::make_unique<Categorical>();
  return std::make_unique<Gaussian>(spec);
}

}  // namespace plait::learn
