#include <algorithm>
#include <array>

#include "learn/config/sections.hpp"
#include "learn/messages.hpp"
#include "learn/rl/specs.hpp"

namespace plait::learn {
namespace {

using Algorithm = AgentSpec::Algorithm;

constexpr Range batch_sizes{.low = 1, .high = 1 << 24};

void read_off_policy(Section& keys, AgentSpec& spec) {
  static constexpr auto reductions = std::to_array<std::string_view>(
      {"sum", "mean", "weighted_mean", "sum_no_skip", "mean_no_skip", "weighted_mean_no_skip"});
  spec.rho = keys.number("rho", fraction);
  spec.returns.steps = keys.integer("nstep", at_least_one, 1);
  const std::size_t reduction = keys.choice("nstep_reward_reduction", reductions, 0);
  spec.returns.reduction = static_cast<ReturnSpec::Reduction>(reduction % 3);
  spec.returns.keeps_short = reduction >= 3;
  spec.normalize_rewards = keys.flag("normalize_rewards", false);
  if (spec.algorithm == Algorithm::ddpg) return;
  spec.critics = keys.integer("num_critics", {.low = 1, .high = 100}, 2);
  if (spec.algorithm == Algorithm::td3) {
    spec.policy_lag = keys.integer("policy_lag", at_least_one);
  } else {
    spec.alpha = keys.number("alpha", not_negative, 0);
    spec.target_entropy = keys.number("target_entropy", any_number, 1);
  }
}

void read_on_policy(Section& keys, AgentSpec& spec) {
  spec.gae_lambda = keys.number("gae_lambda", fraction);
  spec.target_kl = keys.number("target_kl_divergence", not_negative);
  spec.epsilon = keys.number("epsilon", not_negative, 0.2);
  spec.clip_q = keys.number("clip_q", not_negative, 0);
  spec.entropy_coefficient = keys.number("entropy_loss_coefficient", any_number, 0);
  spec.value_coefficient = keys.number("value_loss_coefficient", not_negative, 0.5);
  spec.normalize_advantage = keys.flag("normalize_advantage", true);
  spec.normalize_rewards = keys.flag("normalize_returns", false);
}

void read_algorithm(Section& section, AgentSpec& spec) {
  static constexpr auto types = std::to_array<std::string_view>({"ddpg", "td3", "sac", "ppo"});
  spec.algorithm = static_cast<Algorithm>(section.choice("type", types));
  section.settings("parameters", [&](Section& keys) {
    spec.batch_size = keys.integer("batch_size", batch_sizes);
    spec.returns.gamma = keys.number("gamma", fraction);
    (spec.algorithm == Algorithm::ppo ? read_on_policy : read_off_policy)(keys, spec);
    spec.normalize_states = keys.flag("normalize_states", false);
  });
}

void read_bounds(Section& keys, ActorSpec& spec) {
  spec.low = keys.numbers("a_low", any_number);
  spec.high = keys.numbers("a_high", any_number);
  const std::size_t count = std::max(spec.low.size(), spec.high.size());
  for (std::vector<double>* values : {&spec.low, &spec.high}) {
    keys.require(values->size() == 1 || values->size() == count, "a_high",
                 "must have as many values as a_low, unless one of them is a single number");
    values->resize(count, values->front());
  }
  const auto is_below = [](float low, float high) { return low < high; };
  keys.require(std::ranges::equal(spec.low, spec.high, is_below), "a_high", "must be above a_low");
}

void read_noise(Section& keys, NoiseSpec& spec, bool smooths_targets) {
  const std::optional<double> unused = smooths_targets ? std::nullopt : std::optional(0.0);
  spec.clip = keys.number("clip", any_number, unused);
  spec.sigma_train = keys.number("sigma_train", not_negative, unused);
  spec.sigma_explore = keys.number("sigma_explore", not_negative);
  spec.adaptive = keys.flag("adaptive", false);
  keys.ignore("noise_actor_type");
  if (spec.correlated) {
    spec.dt = keys.number("dt", positive);
    spec.xi = keys.number("xi", not_negative, 0);
    keys.require(spec.xi * spec.dt < 2, "xi", "times dt must be below 2, or the noise blows up");
  }
  if (!smooths_targets) spec.sigma_train = 0;
}

ActorSpec read_actor(Section& section, Algorithm algorithm) {
  static constexpr auto noises = std::to_array<std::string_view>(
      {"space_noise", "parameter_noise", "space_noise_ou", "parameter_noise_ou"});
  static constexpr auto distributions =
      std::to_array<std::string_view>({"gaussian_ac", "squashed_gaussian_ac", "categorical_ac"});
  ActorSpec spec;
  const bool has_noise = algorithm == Algorithm::ddpg || algorithm == Algorithm::td3;
  if (has_noise) {
    const std::string_view type = noises[section.choice("type", noises)];
    spec.noise.on_parameters = type.starts_with("parameter");
    spec.noise.correlated = type.ends_with("_ou");
  } else if (algorithm == Algorithm::ppo) {
    spec.kind = static_cast<ActorSpec::Kind>(section.choice("type", distributions));
  } else {
    spec.kind = ActorSpec::Kind::squashed;
    section.ignore("type");
  }
  section.settings("parameters", [&](Section& keys) {
    if (spec.kind != ActorSpec::Kind::categorical) read_bounds(keys, spec);
    if (has_noise) read_noise(keys, spec.noise, algorithm == Algorithm::td3);
  });
  return spec;
}

void read_environments(Section& keys, BufferSpec& spec) {
  keys.ignore("type");
  if (!keys.has("n_envs")) return keys.ignore("n_envs");
  spec.environments = keys.integer("n_envs", at_least_one);
  keys.require(spec.environments <= spec.size, "n_envs", "must not be above the buffer's size");
}

BufferSpec read_replay(Section& section, std::int64_t window) {
  static constexpr auto types = std::to_array<std::string_view>({"uniform", "prioritized"});
  const bool is_prioritized = section.choice("type", types) == 1;
  BufferSpec spec;
  section.settings("parameters", [&](Section& keys) {
    spec.size = keys.integer("max_size", at_least_one);
    spec.min_size = keys.integer("min_size", not_negative);
    keys.require(spec.min_size <= spec.size, "min_size", "must not be above max_size");
    read_environments(keys, spec);
    keys.require(spec.size / std::max<std::int64_t>(spec.environments, 1) >= window, "max_size",
                 "must hold nstep steps of every environment");
    if (!is_prioritized) return;
    spec.priorities = {keys.number("alpha", fraction, 0.6), keys.number("beta0", fraction, 0.4),
                       keys.number("beta_max", fraction, 1),
                       keys.integer("beta_steps", not_negative, 100000)};
  });
  return spec;
}

BufferSpec read_rollout(Section& section) {
  static constexpr auto types = std::to_array<std::string_view>({"gae_lambda"});
  section.choice("type", types);
  BufferSpec spec;
  section.settings("parameters", [&](Section& keys) {
    spec.size = keys.integer("size", at_least_one);
    read_environments(keys, spec);
  });
  return spec;
}

/// A built-in network must have the inputs and outputs of its role.
NetworkSpec read_role(Section& section, int inputs, std::size_t outputs, const char* fitting) {
  NetworkSpec spec = read_network(section);
  section.require(
      !spec.dense || (spec.dense->inputs == inputs && spec.dense->outputs.size() == outputs),
      "type", std::string("does not suit this algorithm; use ") + fitting + " or a file");
  return spec;
}

}  // namespace

bool describes_agent(const Section& top) {
  return top.has_near("algorithm") || top.has("replay_buffer") || top.has("rollout_buffer");
}

AgentSpec read_agent(Section& top) {
  AgentSpec spec;
  if (top.has("model") && !describes_agent(top)) {
    refuse("this is the configuration of a model, and not of an agent");
  }
  const auto required = [&](std::string_view key, const Section::Body& body) {
    top.section(key, body, true);
  };
  const auto schedule = [&](std::string_view key, ScheduleSpec& result) {
    top.section(key, [&](Section& section) { result = read_schedule(section); });
  };
  spec.general = read_general(top);
  required("algorithm", [&](Section& section) { read_algorithm(section, spec); });
  // Or the sections of the algorithm that was meant would be blamed first.
  if (top.has_problem()) {
    for (const char* key : {"actor_critic_model", "rollout_buffer", "lr_scheduler", "policy_model",
                            "critic_model", "replay_buffer", "policy_lr_scheduler",
                            "critic_lr_scheduler", "alpha_optimizer", "alpha_lr_scheduler"}) {
      top.ignore(key);
    }
  }
  required("actor", [&](Section& section) { spec.actor = read_actor(section, spec.algorithm); });
  required("optimizer", [&](Section& section) { spec.optimizer = read_optimizer(section); });
  if (spec.algorithm == Algorithm::ppo) {
    required("rollout_buffer", [&](Section& section) { spec.buffer = read_rollout(section); });
    required("actor_critic_model",
             [&](Section& section) { spec.policy = read_role(section, 1, 3, "actorcriticmlp"); });
    schedule("lr_scheduler", spec.policy_schedule);
    return spec;
  }
  const bool is_sac = spec.algorithm == Algorithm::sac;
  required("replay_buffer",
           [&](Section& section) { spec.buffer = read_replay(section, spec.returns.steps); });
  required("policy_model", [&](Section& section) {
    spec.policy = read_role(section, 1, is_sac ? 2 : 1, is_sac ? "sacmlp" : "mlp");
  });
  required("critic_model",
           [&](Section& section) { spec.critic = read_role(section, 2, 1, "criticmlp"); });
  schedule("policy_lr_scheduler", spec.policy_schedule);
  schedule("critic_lr_scheduler", spec.critic_schedule);
  if (is_sac) {
    top.section("alpha_optimizer",
                [&](Section& section) { spec.alpha_optimizer = read_optimizer(section); });
    schedule("alpha_lr_scheduler", spec.alpha_schedule);
  }
  return spec;
}

}  // namespace plait::learn
