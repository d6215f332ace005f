// Soft actor-critic (Haarnoja et al., 2018). Its critics and its entropy work with actions in
// [-1, 1], so no choice of bounds changes what it learns.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "learn/cpu/sampling.hpp"
#include "learn/rl/off_policy.hpp"

namespace plait::learn {
namespace {

/// The logarithm of the entropy's weight, in a form that an optimizer and a checkpoint can take.
class Temperature final : public Network {
 public:
  explicit Temperature(double alpha) : value_(static_cast<float>(std::log(alpha))) {}

  [[nodiscard]] const Array& weights() const override { return weights_; }
  [[nodiscard]] const std::vector<Parameter>& parameters() const override { return parameters_; }
  Arrays forward(Arrays, const Pass&) override { return {&weights_, 1}; }
  Arrays backward(Arrays gradients, const Array& weight_gradients) override {
    weight_gradients.as<float>()[0] = gradients[0].as<float>()[0];
    return {};
  }
  [[nodiscard]] std::string serialize(const Attachments&) const override { return {}; }

 private:
  float value_;
  Array weights_ = Array::of(&value_, 1);
  std::vector<Parameter> parameters_{{"log_alpha", {1}, {1}}};
};

class Sac final : public OffPolicy {
 public:
  explicit Sac(Context& context) : OffPolicy(context) {
    if (!spec_.alpha_optimizer) return;
    auto network = std::make_unique<Temperature>(spec_.alpha > 0 ? spec_.alpha : 0.01);
    temperature_ =
        context.members
            .emplace_back(std::make_unique<Member>("alpha", std::move(network), context.runtime,
                                                   context.runtime.processor({})))
            .get();
    temperature_->train_with(*spec_.alpha_optimizer, spec_.alpha_schedule, context.group);
  }

  Shape act(const Array& states, Random* random, std::vector<float>& actions) override {
    const Shape shape = sample(states, {}, random, actions);
    bounds_.from_unit(actions);
    return shape;
  }

  [[nodiscard]] NamedArrays last_batch() const override {
    NamedArrays arrays = OffPolicy::last_batch();
    if (!arrays.empty())
      arrays.emplace_back("policy_actions", batch_of(actions_, context_.spaces.action));
    return arrays;
  }

 private:
  [[nodiscard]] float alpha() const {
    return temperature_ ? std::exp(temperature_->network().weights().as<float>()[0])
                        : static_cast<float>(spec_.alpha);
  }

  /// a = tanh(mean + sigma noise). Also sets `log_p_`, `offsets_` and `log_sigmas_`.
  Shape sample(const Array& states, const Pass& pass, Random* random, std::vector<float>& actions) {
    const Arrays outputs = policy_.forward({states}, pass, 2, 2);
    check_gaussian(outputs);
    bounds_.fit(outputs[0].shape.count(1));
    const Floats means = outputs[0].as<const float>();
    log_sigmas_ = outputs[1].as<const float>();
    actions.resize(means.size());
    if (!random) {
      std::ranges::transform(means, actions.begin(), [](float mean) { return std::tanh(mean); });
      return sample_shape(outputs[0].shape);
    }
    offsets_.resize(means.size());
    random->fill_normal(offsets_);
    terms_.resize(means.size());
    const float constant = std::log(2 * std::numbers::pi_v<float>) / 2;
    const std::span<float> sigmas = actions;
    for (std::size_t i = 0; i < means.size(); ++i) {
      sigmas[i] = clamp_log_sigma(log_sigmas_[i]);
      terms_[i] = -offsets_[i] * offsets_[i] / 2 - sigmas[i] - constant;
    }
    cpu::exponentiate(sigmas);
    for (std::size_t i = 0; i < means.size(); ++i)
      actions[i] = means[i] + (offsets_[i] *= sigmas[i]);
    cpu::squash(actions, terms_);
    log_p_.resize(states.shape[0]);
    sum_rows(terms_, log_p_);
    return sample_shape(outputs[0].shape);
  }

  void to_critic_units(std::span<float> actions) const override { bounds_.to_unit(actions); }

  void choose_next(const Array& next_states, Random& random) override {
    sample(next_states, {}, &random, next_actions_);
    std::ranges::transform(log_p_, bonuses_.begin(),
                           [weight = alpha()](float log_p) { return -weight * log_p; });
  }

  double policy_gradient(const Array& states, Random& random, const Array& gradient) override {
    sample(states, {.training = true, .weight_gradients = true, .seed = random.bits()}, &random,
           actions_);
    const double value = judge(states, actions_, spec_.critics);
    const auto rows = static_cast<float>(log_p_.size());
    const float weight = alpha() / rows;
    log_sigma_gradients_.resize(actions_.size());
    for (std::size_t i = 0; i < actions_.size(); ++i) {
      const float a = actions_[i];
      const float slope = action_gradients_[i] =
          action_gradients_[i] * (1 - a * a) + weight * 2 * a;
      const bool is_free = clamp_log_sigma(log_sigmas_[i]) == log_sigmas_[i];
      const float sigma_slope = slope * offsets_[i] - weight;
      log_sigma_gradients_[i] = is_free ? sigma_slope : 0;
    }
    policy_.backward(std::array{Floats(action_gradients_), Floats(log_sigma_gradients_)}, gradient);
    mean_log_p_ = std::ranges::fold_left(log_p_, 0.0, std::plus()) / rows;
    return alpha() * mean_log_p_ - value;
  }

  void finish_policy_step() override {
    if (!temperature_) return;
    const double entropy =
        spec_.target_entropy > 0 ? -static_cast<double>(bounds_.size()) : spec_.target_entropy;
    const double loss = temperature_->trainer().step([&](const Array& gradient) {
      Network& network = temperature_->network();
      auto slope = static_cast<float>(-(mean_log_p_ + entropy));
      network.backward(std::array{Array::of(&slope, 1)}, gradient);
      return Contribution{1, 1, slope * network.forward({}, {})[0].as<float>()[0]};
    });
    report("alpha", *temperature_, loss);
  }

  Member* temperature_ = nullptr;
  std::vector<float> actions_;
  std::vector<float> offsets_;  ///< sigma times noise.
  std::vector<float> terms_;    ///< Each component's part of `log_p_`.
  std::vector<float> log_p_;
  Floats log_sigmas_;
  std::vector<float> log_sigma_gradients_;
  double mean_log_p_ = 0;
};

}  // namespace

std::unique_ptr<Algorithm> make_sac(Context& context) { return std::make_unique<Sac>(context); }

}  // namespace plait::learn
