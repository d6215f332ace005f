// DDPG (Lillicrap et al., 2016), and TD3 (Fujimoto et al., 2018), which is DDPG with several
// critics, a policy that lags, and noise on the targets' actions.

#include "learn/rl/noise.hpp"
#include "learn/rl/off_policy.hpp"
#include "learn/store/records.hpp"

namespace plait::learn {
namespace {

class Deterministic final : public OffPolicy {
 public:
  explicit Deterministic(Context& context)
      : OffPolicy(context), target_(*add_target(policy_, "policy_target", spec_.policy).target) {
    if (noise_.on_parameters)
      perturbed_.emplace("policy", spec_.policy, context.runtime, context.processor);
  }

  Shape act(const Array& states, Random* random, std::vector<float>& actions) override {
    return run(policy_, states, exploration_, random, actions);
  }

  void store(const Experience& step) override {
    OffPolicy::store(step);
    if (noise_.correlated) exploration_.restart(step.endings, context_.spaces.action.count());
  }

  [[nodiscard]] Records save() const override {
    Records saved = OffPolicy::save();
    saved["noise/explore"] = record_of(exploration_.process);
    saved["noise/train"] = record_of(smoothing_.process);
    return saved;
  }

  std::string load(const Records& saved, const Spaces& spaces, Commits& commits) override {
    for (auto [name, noise] :
         {std::pair("noise/explore", &exploration_), {"noise/train", &smoothing_}}) {
      const Floats process = saved.contains(name) ? values_of<float>(saved, name) : Floats();
      commits.emplace_back([=] { noise->process.assign_range(process); });
    }
    return OffPolicy::load(saved, spaces, commits);
  }

 private:
  Shape run(Member& policy, const Array& states, Noise& noise, Random* random,
            std::vector<float>& actions) {
    const bool is_noisy = random != nullptr && !noise.is_silent();
    if (is_noisy && perturbed_) {
      policy.forward({states}, {});  // States that are refused must not move the noise on.
      noise.perturb(policy, *perturbed_, *random);
    }
    const Array& output = (is_noisy && perturbed_ ? *perturbed_ : policy).forward({states}, {})[0];
    bounds_.fit(output.shape.count(1));
    actions.assign_range(output.as<const float>());
    if (is_noisy && !perturbed_) {
      bounds_.clamp(actions);  // Or a policy far beyond a bound would never leave it.
      noise.add_to(actions, output.as<const float>(), *random);
    }
    bounds_.clamp(actions);
    return sample_shape(output.shape);
  }

  void choose_next(const Array& next_states, Random& random) override {
    run(target_, next_states, smoothing_, &random, next_actions_);
    to_critic_units(next_actions_);
  }

  void to_critic_units(std::span<float> actions) const override {
    bounds_.subtract_origin(actions);
  }

  /// Critics have seen no action beyond the bounds, so they judge the clamped one. There, only a
  /// gradient that leads back inside passes; with none, the policy would stay out for ever.
  double policy_gradient(const Array& states, Random& random, const Array& gradient) override {
    const Pass pass{.training = true, .weight_gradients = true, .seed = random.bits()};
    const Floats wanted = policy_.forward({states}, pass)[0].as<const float>();
    clamped_.assign_range(wanted);
    bounds_.clamp(clamped_);
    judged_ = clamped_;
    to_critic_units(judged_);
    const double value = judge(states, judged_, 1);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      float& slope = action_gradients_[i];
      slope = (wanted[i] - clamped_[i]) * slope < 0 ? 0 : slope;
    }
    policy_.backward(std::array{Floats(action_gradients_)}, gradient);
    return -value;
  }

  const NoiseSpec& noise_ = spec_.actor.noise;
  Member& target_;
  std::optional<Member> perturbed_;
  Noise exploration_{noise_, noise_.sigma_explore, 0};
  Noise smoothing_{noise_, noise_.sigma_train, noise_.clip};
  std::vector<float> clamped_;
  std::vector<float> judged_;
};

}  // namespace

std::unique_ptr<Algorithm> make_deterministic(Context& context) {
  return std::make_unique<Deterministic>(context);
}

}  // namespace plait::learn
