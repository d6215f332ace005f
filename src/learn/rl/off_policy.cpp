#include "learn/rl/off_policy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "learn/store/records.hpp"

namespace plait::learn {
namespace {

/// Unlike `<`, it lets a NaN win, so that the step is refused.
bool undercuts(float value, float least) { return value < least || std::isnan(value); }

}  // namespace

OffPolicy::OffPolicy(Context& context)
    : context_(context),
      spec_(context.spec),
      bounds_(spec_.actor),
      policy_(context.add_member("policy", spec_.policy)) {
  const auto [state_size, action_size] = least_sizes(spec_);
  Replay::check_fits(spec_.buffer, state_size, action_size);
  policy_.train_with(spec_.optimizer, spec_.policy_schedule, context.group);
  for (std::int64_t i = 0; i < spec_.critics; ++i) {
    const std::string number =
        spec_.algorithm == AgentSpec::Algorithm::ddpg ? "" : fmt::format("_{}", i);
    Member& critic = context.add_member("critic" + number, spec_.critic);
    critic.start_orthogonal();
    critic.train_with(spec_.optimizer, spec_.critic_schedule, context.group);
    critics_.push_back(add_target(critic, "critic_target" + number, spec_.critic));
  }
}

OffPolicy::Pair OffPolicy::add_target(Member& live, std::string name, const NetworkSpec& network) {
  return followers_.emplace_back(&live, &context_.add_member(std::move(name), network));
}

void OffPolicy::restart_targets() {
  for (const auto [live, target] : followers_) target->copy(*live);
}

void OffPolicy::prepare(const Spaces& spaces) {
  try_spaces(*this, spaces);
  replay_ = std::make_unique<Replay>(spec_, spaces, context_.runtime.processor({}));
}

void OffPolicy::store(const Experience& step) {
  replay_->add(step);
  context_.states.add(step.states, context_.spaces.state.count());
  context_.rewards.add(step.rewards, 1);
}

void OffPolicy::evaluate(const Array& states, const Array& actions, std::vector<float>& values) {
  Member& critic = *critics_[0].live;
  bounds_.fit(actions.shape.count(1));
  to_critic_units(actions.as<float>());
  values.assign_range(values_in(critic.forward({states, actions}, {})[0], critic));
  for (float& value : values) value *= static_cast<float>(context_.rewards.deviation());
}

Losses OffPolicy::train(Random& random) {
  const Group& group = context_.group;
  context_.states.pool(group, context_.spaces.state.count());
  context_.rewards.pool(group, 1);
  group.together([&] { compute_targets(random); });

  // Counted in updates, so that all batches of a window of accumulation are treated alike.
  const bool is_policy_due = (critics_[0].live->trainer().updates() + 1) % spec_.policy_lag == 0;
  Losses losses;
  for (const Pair& critic : critics_) {
    losses.value += train_critic(*critic.live, random);
    if (&critic == critics_.data()) replay_->set_errors(batch_, errors_);
  }
  report(critics_[0].live->name(), *critics_[0].live, losses.value);
  if (!is_policy_due) return losses;

  losses.policy = policy_.trainer().step([&](const Array& gradient) {
    return Contribution{static_cast<double>(spec_.batch_size), 1,
                        policy_gradient(states_, random, gradient)};
  });
  report("actor", policy_, losses.policy);
  finish_policy_step();
  if (policy_.trainer().has_updated()) {
    for (const auto [live, target] : followers_) target->follow(*live, spec_.rho);
  }
  return losses;
}

void OffPolicy::compute_targets(Random& random) {
  const Shape& shape = context_.spaces.state;
  bounds_.fit(context_.spaces.action.count());
  replay_->draw(random, spec_.batch_size, context_.steps, batch_);
  to_critic_units(batch_.actions);
  states_ = batch_of(context_.states.apply(batch_.states, normal_states_), shape);
  const Array next_states =
      batch_of(context_.states.apply(batch_.next_states, normal_next_states_), shape);
  bonuses_.assign(spec_.batch_size, 0);
  choose_next(next_states, random);

  least_.assign(spec_.batch_size, std::numeric_limits<float>::infinity());
  for (const auto [live, target] : critics_) {
    const Floats values =
        values_in(target->forward({next_states, actions_of(next_actions_)}, {})[0], *target);
    for (std::size_t i = 0; i < least_.size(); ++i) {
      if (undercuts(values[i], least_[i])) least_[i] = values[i];
    }
  }
  const auto scale = static_cast<float>(1 / context_.rewards.deviation());
  targets_.resize(spec_.batch_size);
  for (std::size_t i = 0; i < targets_.size(); ++i) {
    targets_[i] = scale * batch_.rewards[i] + batch_.discounts[i] * (least_[i] + bonuses_[i]);
  }
}

double OffPolicy::train_critic(Member& critic, Random& random) {
  const auto rows = static_cast<double>(spec_.batch_size);
  return critic.trainer().step([&](const Array& gradient) {
    const Pass pass{.training = true, .weight_gradients = true, .seed = random.bits()};
    const Floats values =
        values_in(critic.forward({states_, actions_of(batch_.actions)}, pass)[0], critic);
    errors_.resize(values.size());
    slopes_.resize(values.size());
    double sum = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      errors_[i] = values[i] - targets_[i];
      slopes_[i] = static_cast<float>(2 / rows) * batch_.weights[i] * errors_[i];
      sum += double{batch_.weights[i]} * errors_[i] * errors_[i];
    }
    critic.backward(std::array{Floats(slopes_)}, gradient);
    return Contribution{rows, 1, sum / rows};
  });
}

double OffPolicy::judge(const Array& states, Floats actions, std::size_t count) {
  const auto rows = static_cast<std::size_t>(spec_.batch_size);
  least_.assign(rows, std::numeric_limits<float>::infinity());
  judges_.assign(rows, 0);
  for (std::size_t k = 0; k < count; ++k) {
    Member& critic = *critics_[k].live;
    const Floats values = values_in(
        critic.forward({states, actions_of(actions)}, {.input_gradients = 0b10})[0], critic);
    for (std::size_t i = 0; i < rows; ++i) {
      const bool is_lower = undercuts(values[i], least_[i]);
      judges_[i] = is_lower ? k : judges_[i];
      least_[i] = is_lower ? values[i] : least_[i];
    }
  }
  action_gradients_.assign(actions.size(), 0);
  for (std::size_t k = 0; k < count; ++k) {
    for (std::size_t i = 0; i < rows; ++i)
      slopes_[i] = judges_[i] == k ? -1 / static_cast<float>(rows) : 0;
    const Floats part = critics_[k].live->backward(std::array{Floats(slopes_)});
    for (std::size_t i = 0; i < part.size(); ++i) action_gradients_[i] += part[i];
  }
  return std::ranges::fold_left(least_, 0.0, std::plus()) / static_cast<double>(rows);
}

void OffPolicy::report(std::string_view subject, const Member& member, double loss) const {
  const std::int64_t step = context_.steps + 1;
  const std::int64_t lag = &member == &policy_ ? spec_.policy_lag : 1;
  if (context_.reporter->is_due(step, lag)) {
    context_.reporter->report(subject, step, {{"loss", loss}}, member.trainer().learning_rate());
  }
}

NamedArrays OffPolicy::last_batch() const {
  if (targets_.empty()) return {};
  const Spaces& spaces = context_.spaces;
  return {{"states", batch_of(batch_.states, spaces.state)},
          {"actions", actions_of(batch_.actions)},
          {"rewards", Array::of(batch_.rewards)},
          {"next_states", batch_of(batch_.next_states, spaces.state)},
          {"next_actions", actions_of(next_actions_)},
          {"discounts", Array::of(batch_.discounts)},
          {"weights", Array::of(batch_.weights)},
          {"targets", Array::of(targets_)}};
}

Records OffPolicy::save() const {
  Records saved;
  if (replay_) add_under(saved, "replay/", replay_->save());
  return saved;
}

std::string OffPolicy::load(const Records& saved, const Spaces& spaces, Commits& commits) {
  const auto replay = std::make_shared<std::unique_ptr<Replay>>();
  if (spaces.environments > 0) {
    try_spaces(*this, spaces);
    *replay = std::make_unique<Replay>(spec_, spaces, context_.runtime.processor({}));
    (*replay)->load(records_under(saved, "replay/"));
  }
  commits.emplace_back([this, replay] {
    replay_ = std::move(*replay);
    targets_.clear();
  });
  return "";
}

}  // namespace plait::learn
