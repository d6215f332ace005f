#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "learn/config/sections.hpp"
#include "learn/messages.hpp"
#include "learn/rl/agent_state.hpp"
#include "learn/store/records.hpp"
#include "learn/weights.hpp"

namespace plait::learn {
namespace {

enum Place : std::uint8_t { of_state, of_action, of_reward, of_next_state, of_flags, of_result };

constexpr std::string_view earlier = "the first update's";

void check_one_each(const TensorView& values, std::int64_t environments, const char* what) {
  if (values.count() != environments) {
    fail(ErrorCode::invalid_argument,
         "the {} has the shape {}, but must have one value for each of {} environments", what,
         describe(shape_of(values)), environments);
  }
}

/// `rows` is 0 for a sample with no axis of rows.
void check_samples(const TensorView& given, const char* what, std::int64_t rows,
                   const Shape& sample, std::string_view other) {
  const std::span<const Axis> axes = given.axes();
  const bool has_rows = rows == 0 || (!axes.empty() && axes[0].extent == rows);
  if (has_rows && std::ranges::equal(axes.subspan(rows == 0 ? 0 : 1), sample, {}, &Axis::extent))
    return;
  check_same_layout(shape_of(given), what, rows == 0 ? sample : batch_of(rows, sample), other);
}

std::uint64_t hash_of(std::uint64_t hash, const Shape& shape) {
  for (const std::int64_t extent : shape) hash = mix(hash, extent);
  return hash;
}

}  // namespace

Agent::State::State(const Source& config, std::string own_name, Group ranks, Device device,
                    Runtime& torch)
    : Context{torch, torch.processor(device), std::move(ranks)}, name(std::move(own_name)) {
  const std::string resolved = Section::read(config, [&](Section& top) { spec = read_agent(top); });
  fingerprint = checksum(shared_settings(resolved));
  states = Normalizer(spec.normalize_states);
  rewards = Normalizer(spec.normalize_rewards);
  using Kind = AgentSpec::Algorithm;
  algorithm = spec.algorithm == Kind::ppo   ? make_ppo(*this)
              : spec.algorithm == Kind::sac ? make_sac(*this)
                                            : make_deterministic(*this);
  if (spec.policy.dense) {
    const auto [state_size, action_size] = least_sizes(spec);
    try_spaces(*algorithm, {{state_size}, {action_size}});
  }
  start_within_bounds(*members[0], spec.actor);
  seed = runtime.draw_seed();
  reporter = std::make_unique<Reporter>(spec.general, group.rank(), name, config.text);
  if (spec.general.verbose && group.rank() == 0) print_settings(name, resolved);
}

Array Agent::State::take(std::size_t place, const TensorView& tensor, const char* what) {
  Stage& stage = stages[place];
  const Array values = stage.convert(stage.take(tensor, what), DType::float32);
  check_finite(values.as<const float>(), what);
  return values;
}

Floats Agent::State::take_values(std::size_t place, const TensorView& tensor, const char* what) {
  // What a solver passes at every step needs none of a stage's work.
  if (tensor.device() == Device{} && tensor.contiguous() &&
      (reinterpret_cast<std::uintptr_t>(tensor.data()) & (tensor.type().bytes - 1)) == 0) {
    const auto count = static_cast<std::size_t>(tensor.count());
    Floats values(static_cast<const float*>(tensor.data()), count);
    if (tensor.dtype() == DType::float64) {
      narrowed.at(place).assign_range(std::span(static_cast<const double*>(tensor.data()), count));
      values = narrowed.at(place);
    }
    if (tensor.dtype() == DType::float32 || tensor.dtype() == DType::float64) {
      check_finite(values, what);
      return values;
    }
  }
  return take(place, tensor, what).as<const float>();
}

void Agent::State::check_width(const Normalizer& normalizer, const Shape& state) {
  const auto width = static_cast<std::int64_t>(normalizer.width());
  if (state.count() == 0) refuse("a state has no values");
  if (width > 0 && width != state.count()) {
    fail(ErrorCode::invalid_argument,
         "a state has the shape {}, but the saved networks were trained on states of {} values",
         describe(state), width);
  }
}

Array Agent::State::take_states(const TensorView& tensor, bool& is_single) {
  const Array given = take(of_state, tensor, "state");
  const bool is_known = spaces.environments > 0;
  is_single = given.shape.size() < 2 || (is_known && given.shape == spaces.state);
  if (is_known) {
    check_same_layout(given.shape, "state",
                      is_single ? spaces.state : batch_of(given.shape[0], spaces.state),
                      is_single ? earlier : "a batch like the first update's");
  }
  const Shape sample = is_known    ? spaces.state
                       : is_single ? Shape{given.count()}
                                   : sample_shape(given.shape);
  if (!is_known) check_width(states, sample);
  return batch_of(states.apply(given.as<const float>(), normal_states), sample);
}

Spaces Agent::State::spaces_of(const Shape& state, const Shape& action, bool many) const {
  if (many && (state.empty() || state[0] == 0)) refuse("there is no environment");
  const auto sample = [&](const Shape& shape) {
    return many || shape.empty() ? sample_shape(shape) : shape;
  };
  const Spaces found{sample(state), sample(action), many ? state[0] : 1};
  check_width(states, found.state);
  if (spec.buffer.environments > 0 && found.environments != spec.buffer.environments) {
    fail(ErrorCode::invalid_argument,
         "n_envs is {}, but this update, with a state of the shape {}, has {} environments",
         spec.buffer.environments, describe(state), found.environments);
  }
  return found;
}

void Agent::State::take_endings(const Transitions& step, std::int64_t environments) {
  endings.assign(environments, Ending::none);
  const auto mark = [&](const std::optional<TensorView>& flags, Ending ending, const char* what) {
    if (!flags) return;
    const Floats values = take_values(of_flags, *flags, what);
    check_one_each(*flags, environments, what);
    for (std::int64_t i = 0; i < environments; ++i) {
      const float flag = values[i];
      if (flag != 0 && flag != 1)
        fail(ErrorCode::invalid_argument, "the {} is {}, but must be 0 or 1", what, flag);
      if (flag == 1) endings[i] = ending;
    }
  };
  mark(step.truncated, Ending::truncated, "flag of truncation");
  mark(step.terminated, Ending::terminated, "flag of termination");
}

const Array& Agent::State::finish(const Shape& shape, const char* what) {
  check_finite(numbers, what);
  return result = {numbers.data(), DType::float32, {}, shape};
}

void Agent::State::give(const TensorView& target, const char* what) {
  // The number of a discrete action may go to an array of integers.
  const bool is_number =
      spec.actor.kind == ActorSpec::Kind::categorical && what == std::string_view("action");
  Stage::check_target(target, what,
                      {nullptr, is_number ? DType::int32 : DType::float32, {}, result.shape});
  stages[of_result].give(result, target);
}

Agent::Agent(const ReadSource& config, Placement placement, Runtime& runtime) {
  const CallScope scope;
  const Group group(std::exchange(placement.group, {}));
  group.together([&] {
    state_ = std::make_unique<State>(config(), placement.name, group, placement.device, runtime);
  });
  group.require_equal(state_->fingerprint, differing_configurations);
  for (const auto& member : state_->members)
    share_tensors(group, member->processor(), member->network());
  state_->algorithm->restart_targets();
  state_->seed = group.broadcast(state_->seed);
}

Agent::Agent(Agent&&) noexcept = default;
Agent& Agent::operator=(Agent&&) noexcept = default;
Agent::~Agent() = default;

bool Agent::is_on_policy() const { return state_->spec.algorithm == AgentSpec::Algorithm::ppo; }
bool Agent::is_discrete() const { return state_->spec.actor.kind == ActorSpec::Kind::categorical; }

void Agent::store(const Transitions& step, const Call& call) {
  const CallScope scope(call);
  State& self = *state_;
  Experience experience{self.take_values(of_state, step.state, "state"),
                        self.take_values(of_action, step.action, "action"),
                        self.take_values(of_reward, step.reward, "reward"),
                        {},
                        {}};
  const bool is_first = self.spaces.environments == 0;
  std::optional<Spaces> first_spaces;
  if (is_first)
    first_spaces = self.spaces_of(shape_of(step.state), shape_of(step.action), step.many);
  const Spaces& spaces = first_spaces ? *first_spaces : self.spaces;
  const std::int64_t environments = spaces.environments;
  if (!step.many && environments > 1) {
    fail(ErrorCode::invalid_argument, "this update is of one environment, but the buffer has {}",
         environments);
  }
  const std::int64_t rows = step.many ? environments : 0;
  check_samples(step.state, "state", rows, spaces.state, earlier);
  check_samples(step.action, "action", rows, spaces.action,
                is_first ? "one for each environment" : earlier);
  check_one_each(step.reward, environments, "reward");
  self.take_endings(step, environments);
  experience.endings = self.endings;
  if (step.next_state) {
    experience.next_states = self.take_values(of_next_state, *step.next_state, "next state");
    check_samples(*step.next_state, "next state", rows, spaces.state, "the state");
  } else if (!is_on_policy() || std::ranges::contains(self.endings, Ending::truncated)) {
    refuse("the next state is missing; only PPO can do without, and not when a step is truncated");
  }

  if (!is_first) return self.algorithm->store(experience);
  self.algorithm->prepare(spaces);
  self.spaces = spaces;
  try {
    self.algorithm->store(experience);
  } catch (...) {
    self.spaces = {};
    throw;
  }
}

void Agent::reset_rollout() {
  if (!is_on_policy()) refuse("only PPO has a rollout to reset");
  state_->algorithm->reset_rollout();
}

void Agent::end_episodes() {
  if (state_->spaces.environments > 0) state_->algorithm->end_episodes();
}

bool Agent::is_ready() {
  return !state_->group.any(state_->spaces.environments == 0 || !state_->algorithm->is_ready());
}

std::int64_t Agent::steps_per_epoch() {
  return state_->group.most(
      state_->spaces.environments == 0 ? 1 : state_->algorithm->steps_per_epoch());
}

Losses Agent::train_step(const Call& call) {
  const CallScope scope(call);
  State& self = *state_;
  self.group.together([&] {
    if (self.spaces.environments == 0)
      refuse("nothing has been stored to train on; ask is_ready first");
    self.algorithm->check_ready();
  });
  self.group.require_equal(hash_of(hash_of(self.steps, self.spaces.state), self.spaces.action),
                           "the ranks differ in the shapes of their states or actions, or only "
                           "some loaded a checkpoint");
  Random random(mix(mix(self.seed + self.failed_steps, self.steps), self.group.rank()));
  try {
    const Losses losses = self.algorithm->train(random);
    ++self.steps;
    return losses;
  } catch (...) {
    ++self.failed_steps;
    throw;
  }
}

void Agent::refuse_train_step(const std::exception_ptr& reason) {
  state_->group.agree(reason);
  std::rethrow_exception(reason);
}

const Array& Agent::predict(const TensorView& state, bool explore, const Call& call) {
  const CallScope scope(call);
  State& self = *state_;
  bool is_single = false;
  const Array states = self.take_states(state, is_single);
  Random random(mix(mix(~self.seed, self.explorations), self.group.rank()));
  Shape action = self.algorithm->act(states, explore ? &random : nullptr, self.numbers);
  if (self.spaces.environments > 0) action = self.spaces.action;
  if (is_discrete()) action = {};
  self.finish(is_single ? action : batch_of(states.shape[0], action), "policy's output");
  if (explore) ++self.explorations;
  return self.result;
}

void Agent::predict(const TensorView& state, const TensorView& action, bool explore,
                    const Call& call) {
  const CallScope scope(call);
  predict(state, explore, call);
  state_->give(action, "action");
}

const Array& Agent::evaluate(const TensorView& state, const std::optional<TensorView>& action,
                             const Call& call) {
  const CallScope scope(call);
  State& self = *state_;
  bool is_single = false;
  const Array states = self.take_states(state, is_single);
  const std::int64_t rows = states.shape[0];
  Array actions;
  if (!is_on_policy()) {
    if (!action) refuse("the action is missing; only PPO evaluates a state alone");
    const Array given = self.take(of_action, *action, "action");
    const Shape sample = self.spaces.environments > 0
                             ? self.spaces.action
                             : self.algorithm->act(states, nullptr, self.numbers);
    check_same_layout(given.shape, "action", batch_of(rows, sample), "one for each state");
    self.actions.assign_range(given.as<const float>());
    actions = batch_of(self.actions, sample);
  }
  self.algorithm->evaluate(states, actions, self.numbers);
  return self.finish(is_single ? Shape() : Shape{rows}, "network's value");
}

void Agent::evaluate(const TensorView& state, const std::optional<TensorView>& action,
                     const TensorView& value, const Call& call) {
  const CallScope scope(call);
  evaluate(state, action, call);
  state_->give(value, "value");
}

std::vector<std::pair<std::string, Array>> Agent::last_batch() const {
  return state_->algorithm->last_batch();
}

std::int64_t Agent::train_steps() const { return state_->steps; }

void Agent::log(std::string_view metric, std::int64_t step, double value) {
  const CallScope scope;
  state_->reporter->log(state_->name, metric, step, value);
}

void Agent::reseed() {
  state_->seed = state_->runtime.draw_seed();
  state_->explorations = 0;
  state_->failed_steps = 0;
}

}  // namespace plait::learn
