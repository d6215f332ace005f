// Proximal policy optimisation (Schulman et al., 2017), with the clipped surrogate.

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "learn/rl/algorithm.hpp"
#include "learn/rl/distributions.hpp"
#include "learn/rl/rollout.hpp"
#include "learn/store/records.hpp"

namespace plait::learn {
namespace {

constexpr std::int64_t scored_at_once = 1024;
constexpr float largest_log_ratio = 30;  // Far beyond any limit on the divergence, yet finite.

void gather(Floats from, std::span<const std::int64_t> rows, std::size_t width,
            std::vector<float>& to) {
  to.resize(rows.size() * width);
  for (std::size_t i = 0; i < rows.size(); ++i)
    std::copy_n(&from[rows[i] * width], width, &to[i * width]);
}

class Ppo final : public Algorithm {
 public:
  explicit Ppo(Context& context)
      : context_(context),
        spec_(context.spec),
        network_(context.add_member("actor_critic", spec_.policy)),
        distribution_(make_distribution(spec_.actor)) {
    const auto [state_size, action_size] = least_sizes(spec_);
    Rollout::check_fits(spec_.buffer, state_size, action_size);
    network_.train_with(spec_.optimizer, spec_.policy_schedule, context.group);
  }

  void prepare(const Spaces& spaces) override {
    try_spaces(*this, spaces);
    rollout_ = std::make_shared<Rollout>(spec_.buffer, spaces);
  }

  void store(const Experience& step) override {
    distribution_->check(step.actions);
    if (is_ready()) return;
    rollout_->add(step);
    context_.states.add(step.states, context_.spaces.state.count());
  }

  /// The next rollout is gathered and trained on with one fixed scaling of its states, so that its
  /// stored likelihoods are those of the policy that acted.
  void reset_rollout() override {
    if (rollout_) rollout_->clear();
    context_.states.freeze();
    rows_.clear();
  }

  void end_episodes() override { rollout_->end_episodes(); }

  [[nodiscard]] bool is_ready() const override { return rollout_->missing_rows() == 0; }

  void check_ready() const override {
    if (is_ready()) return;
    fail(ErrorCode::invalid_argument, "the rollout needs {} more updates; ask is_ready first",
         rollout_->missing_rows());
  }

  [[nodiscard]] std::int64_t steps_per_epoch() const override {
    return (rollout_->size() + spec_.batch_size - 1) / spec_.batch_size;
  }

  Losses train(Random& random) override {
    if (context_.group.any(!rollout_->is_scored())) score(random);
    rows_.assign_range(rollout_->batch(spec_.batch_size));
    Trainer& trainer = network_.trainer();
    const auto compute = [&](const Array& gradient) { return gradient_of_batch(random, gradient); };
    spec_.target_kl > 0 ? trainer.step(compute, 1.5 * spec_.target_kl) : trainer.step(compute);
    rollout_->used += std::ssize(rows_);
    const auto [divergence, surrogate, value_loss, clipped] = trainer.notes();
    if (context_.reporter->is_due(context_.steps + 1)) report(trainer.notes());
    return {surrogate, value_loss};
  }

  Shape act(const Array& states, Random* random, std::vector<float>& actions) override {
    return distribution_->act(forward(states, {}), random, actions);
  }

  void evaluate(const Array& states, const Array&, std::vector<float>& values) override {
    values.clear();
    append_values(forward(states, {}), values);
  }

  [[nodiscard]] NamedArrays last_batch() const override {
    if (rows_.empty()) return {};
    return {{"rows", Array::of(rows_)},
            {"states", batch_of(states_, context_.spaces.state)},
            {"actions", batch_of(actions_, context_.spaces.action)},
            {"advantages", Array::of(advantages_)},
            {"returns", Array::of(returns_)}};
  }

  [[nodiscard]] Records save() const override {
    Records saved{{"explained_variance", record_of<double>({explained_variance_})}};
    if (rollout_) add_under(saved, "rollout/", rollout_->save());
    return saved;
  }

  std::string load(const Records& saved, const Spaces& spaces, Commits& commits) override {
    std::shared_ptr<Rollout> rollout;
    bool fits = true;
    double explained = 0;
    if (spaces.environments > 0) {
      try_spaces(*this, spaces);
      rollout = std::make_shared<Rollout>(spec_.buffer, spaces);
      fits = rollout->load(records_under(saved, "rollout/"));
      explained = values_of<double>(saved, "explained_variance", 1)[0];
    }
    commits.emplace_back([=, this] {
      rollout_ = rollout;
      explained_variance_ = explained;
      rows_.clear();
    });
    return fits ? "" : "the rollout, which had another size";
  }

 private:
  Arrays forward(const Array& states, const Pass& pass) {
    return network_.forward({states}, pass,
                            spec_.actor.kind == ActorSpec::Kind::categorical ? 2 : 3, 3);
  }

  Arrays forward(Floats raw_states, const Pass& pass) {
    return forward(
        batch_of(context_.states.apply(raw_states, normal_states_), context_.spaces.state), pass);
  }

  void append_values(Arrays outputs, std::vector<float>& values) const {
    const auto scale = static_cast<float>(context_.rewards.deviation());
    for (const float value : values_in(outputs.back(), network_)) values.push_back(scale * value);
  }

  /// The values of many states. If `actions` are given, their likelihoods go into the rollout.
  std::vector<float> values_of_all(Floats states, Floats actions) {
    const std::int64_t state_size = context_.spaces.state.count();
    const std::int64_t action_size = context_.spaces.action.count();
    std::vector<float> values;
    for (std::int64_t first = 0, end = std::ssize(states) / state_size; first < end;
         first += scored_at_once) {
      const std::int64_t rows = std::min(scored_at_once, end - first);
      const Arrays outputs = forward(states.subspan(first * state_size, rows * state_size), {});
      append_values(outputs, values);
      if (actions.empty()) continue;
      rollout_->log_p.resize(first + rows);
      distribution_->score(outputs, actions.subspan(first * action_size, rows * action_size),
                           std::span(rollout_->log_p).subspan(first));
    }
    return values;
  }

  /// No weight has changed since the rollout began, so this waits until it is full, and then takes
  /// large batches.
  void score(Random& random) {
    const Group& group = context_.group;
    Rollout& rollout = *rollout_;
    context_.states.pool(group, context_.spaces.state.count());
    std::vector<float> values;
    std::vector<float> cut_values;
    group.together([&] {
      values = values_of_all(rollout.states, rollout.actions);
      cut_values = values_of_all(rollout.cut_states, {});
      for (const auto* list : {&values, &cut_values, &rollout.log_p})
        check_finite(*list, "network's output");
    });
    rollout.estimate(std::move(values), cut_values, spec_.returns.gamma, spec_.gae_lambda);
    rollout.seed = random.bits();

    const auto moments_of = [&](Floats numbers) {
      Moments own;
      own.add(numbers, 1);
      return own.over(group, 1);
    };
    const Moments advantages = moments_of(rollout.advantages);
    explained_variance_ = 1 - advantages.variance() / moments_of(rollout.returns).variance();
    // `clip_q` limits the move from what the network gave, so that must not take the new scale.
    const double old_scale = 1 / context_.rewards.deviation();
    for (float& value : rollout.values) value = static_cast<float>(value * old_scale);
    context_.rewards.add(rollout.returns, 1);
    context_.rewards.pool(group, 1);
    const double scale = 1 / context_.rewards.deviation();
    for (float& value : rollout.returns) value = static_cast<float>(value * scale);
    // Not `deviation`, whose floor would silence rewards in small units.
    const double centre = spec_.normalize_advantage ? advantages.mean() : 0;
    const double factor =
        spec_.normalize_advantage ? 1 / (std::sqrt(advantages.variance()) + 1e-30) : scale;
    for (float& advantage : rollout.advantages)
      advantage = static_cast<float>((advantage - centre) * factor);
  }

  /// A rank counts by the size of its rollout, so that every transition counts alike.
  Contribution gradient_of_batch(Random& random, const Array& gradient) {
    const Rollout& rollout = *rollout_;
    gather(rollout.states, rows_, context_.spaces.state.count(), states_);
    gather(rollout.actions, rows_, context_.spaces.action.count(), actions_);
    gather(rollout.advantages, rows_, 1, advantages_);
    gather(rollout.returns, rows_, 1, returns_);
    const Arrays outputs =
        forward(states_, {.training = true, .weight_gradients = true, .seed = random.bits()});
    const Floats values = values_in(outputs.back(), network_);
    log_p_.resize(rows_.size());
    value_slopes_.resize(rows_.size());
    const double entropy = distribution_->score(outputs, actions_, log_p_);

    const auto rows = static_cast<double>(rows_.size());
    const auto weight = static_cast<double>(rollout.size());
    const auto share = static_cast<float>(weight / rows);
    const auto epsilon = static_cast<float>(spec_.epsilon);
    const auto reach = static_cast<float>(spec_.clip_q);
    Trainer::Notes notes{};
    auto& [divergence, surrogate, value_loss, clipped] = notes;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const float log_ratio = std::min(log_p_[i] - rollout.log_p[rows_[i]], largest_log_ratio);
      const float ratio = std::exp(log_ratio);
      const float gain = ratio * advantages_[i];
      const float limit = std::clamp(ratio, 1 - epsilon, 1 + epsilon) * advantages_[i];
      divergence += ratio - 1 - log_ratio;
      surrogate -= std::min(gain, limit);
      clipped += std::abs(ratio - 1) > epsilon ? 1 : 0;
      log_p_[i] = gain <= limit ? -share * gain : 0;  // From here on, the slope.

      const float old = rollout.values[rows_[i]];
      const float value = reach > 0 ? std::clamp(values[i], old - reach, old + reach) : values[i];
      const float error = value - returns_[i];
      value_loss += double{error} * error;
      value_slopes_[i] =
          value == values[i] ? share * static_cast<float>(2 * spec_.value_coefficient) * error : 0;
    }
    for (double& note : notes) note /= rows;

    const auto [first, second] =
        distribution_->gradients(log_p_, -share * static_cast<float>(spec_.entropy_coefficient));
    std::array<Floats, 3> gradients{first, second};
    gradients.at(outputs.size() - 1) = value_slopes_;
    network_.backward(std::span(gradients).first(outputs.size()), gradient);
    return {rows, weight,
            surrogate + spec_.value_coefficient * value_loss - spec_.entropy_coefficient * entropy,
            notes};
  }

  void report(const Trainer::Notes& notes) const {
    const auto [divergence, surrogate, value_loss, clipped] = notes;
    context_.reporter->report("actor_critic", context_.steps + 1,
                              {{"loss_p", surrogate}, {"loss_q", value_loss}},
                              network_.trainer().learning_rate());
    for (const auto& [metric, value] : {std::pair("clip_fraction", clipped),
                                        {"kl_divergence", divergence},
                                        {"explained_variance", explained_variance_}}) {
      context_.reporter->log("PPO", metric, context_.steps + 1, value);
    }
  }

  Context& context_;
  const AgentSpec& spec_;
  Member& network_;
  std::unique_ptr<Distribution> distribution_;
  std::shared_ptr<Rollout> rollout_;
  double explained_variance_ = 0;

  // The last minibatch.
  std::vector<std::int64_t> rows_;
  std::vector<float> states_;
  std::vector<float> normal_states_;
  std::vector<float> actions_;
  std::vector<float> advantages_;
  std::vector<float> returns_;
  std::vector<float> log_p_;
  std::vector<float> value_slopes_;
};

}  // namespace

std::unique_ptr<Algorithm> make_ppo(Context& context) { return std::make_unique<Ppo>(context); }

}  // namespace plait::learn
