#include "learn/rl/distributions.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/fail.hpp"
#include "learn/cpu/sampling.hpp"
#include "learn/rl/algorithm.hpp"

namespace plait::learn {
namespace {

constexpr float log_root_two_pi = 0.918938533F;

struct Tail {
  float log_mass;
  float slope;  ///< Of `log_mass`.
};

/// Of a standard normal variable, below `t`.
template <class Real>
Tail tail_in(Real t) {
  const Real mass = std::erfc(-t / std::numbers::sqrt2_v<Real>) / 2;
  return {static_cast<float>(std::log(mass)),
          static_cast<float>(std::exp(-t * t / 2 - log_root_two_pi) / mass)};
}

Tail tail(float t) {
  if (t < -30) return {-t * t / 2 - log_root_two_pi - std::log(-t - 1 / t), -t - 1 / t};
  return t > -4 ? tail_in<float>(t) : tail_in<double>(t);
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
    const std::size_t count = actions.size();
    if (means_.size() != count) {
      fail(ErrorCode::invalid_argument,
           "the network gives actions of {} components, but those stored have {}", bounds_.size(),
           count / log_p.size());
    }
    for (auto* list : {&mean_slopes_, &log_sigma_slopes_, &inverse_sigmas_, &z_, &terms_})
      list->resize(count);
    for (std::size_t i = 0; i < count; ++i) inverse_sigmas_[i] = terms_[i] = -log_sigma(i);
    sum_rows(terms_, log_p);
    const double log_sigmas = -std::ranges::fold_left(log_p, 0.0, std::plus());
    cpu::exponentiate(inverse_sigmas_);

    // First as if no action were at a bound, so that no loop has a branch to mispredict.
    const std::span<const Bounded> bounded = find_draws(actions);
    for (std::size_t i = 0; i < count; ++i) z_[i] = (z_[i] - means_[i]) * inverse_sigmas_[i];
    for (std::size_t i = 0; i < count; ++i) mean_slopes_[i] = z_[i] * inverse_sigmas_[i];
    for (std::size_t i = 0; i < count; ++i) {
      terms_[i] -= z_[i] * z_[i] / 2;
      log_sigma_slopes_[i] = z_[i] * z_[i] - 1;
    }
    for (const auto [i, sign] : bounded) {
      const auto [log_mass, slope] = tail(sign * z_[i]);
      terms_[i] = log_mass;
      mean_slopes_[i] = -sign * slope * inverse_sigmas_[i];
      log_sigma_slopes_[i] = -sign * slope * z_[i];
    }
    sum_rows(terms_, log_p);
    return log_sigmas / static_cast<double>(log_p.size()) +
           static_cast<double>(bounds_.size()) * (0.5 + log_root_two_pi);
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
  struct Bounded {
    std::size_t place;
    float sign;  ///< 1 at the lower bound, and -1 at the upper.
  };

  void take(Arrays outputs) {
    check_gaussian(outputs);
    bounds_.fit(outputs[0].shape.count(1));
    means_ = outputs[0].as<const float>();
    log_sigmas_ = outputs[1].as<const float>();
  }

  [[nodiscard]] float log_sigma(std::size_t i) const { return clamp_log_sigma(log_sigmas_[i]); }

  /// Sets `z_` to the values of the Gaussian that gave the actions, and lists those at a bound.
  std::span<const Bounded> find_draws(Floats actions) {
    bounded_.resize(actions.size());
    std::size_t found = 0;
    const std::size_t size = bounds_.size();
    for (std::size_t component = 0; component < size; ++component) {
      const auto [lowest, highest] = inner_bounds(component);
      for (std::size_t i = component; i < actions.size(); i += size) {
        const int sign = int{actions[i] <= lowest} - int{actions[i] >= highest};
        z_[i] = drawn(std::min(std::max(actions[i], lowest), highest), component);
        bounded_[found] = {i, static_cast<float>(sign)};
        found += sign != 0 ? 1 : 0;
      }
    }
    return std::span(bounded_).first(found);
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
  std::vector<float> inverse_sigmas_;
  std::vector<float> z_;      ///< In deviations from the mean.
  std::vector<float> terms_;  ///< Each component's part of the log-likelihood.
  std::vector<Bounded> bounded_;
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
