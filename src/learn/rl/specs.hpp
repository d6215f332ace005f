#pragma once

// What an agent's configuration says. docs/configuration.md explains each value.

#include <cstdint>
#include <optional>
#include <vector>

#include "learn/specs.hpp"

namespace plait::learn {

struct NoiseSpec {
  bool on_parameters = false;
  bool adaptive = false;
  bool correlated = false;  ///< An Ornstein-Uhlenbeck process.
  double sigma_train = 0;
  double sigma_explore = 0;
  double clip = 0;
  double dt = 0;
  double xi = 0;
};

struct ActorSpec {
  enum class Kind : std::uint8_t { clamped, squashed, categorical };
  Kind kind = Kind::clamped;
  std::vector<double> low;  ///< As long as `high`: one value, or one for each component.
  std::vector<double> high;
  NoiseSpec noise;
};

struct PrioritySpec {
  double alpha = 0;
  double beta0 = 0;
  double beta_max = 0;
  std::int64_t beta_steps = 1;
};

struct BufferSpec {
  std::int64_t size = 0;
  std::int64_t min_size = 0;
  std::int64_t environments = 0;  ///< 0: as many as the first update has.
  std::optional<PrioritySpec> priorities;
};

struct ReturnSpec {
  enum class Reduction : std::uint8_t { sum, mean, weighted_mean };
  double gamma = 0;
  std::int64_t steps = 1;
  Reduction reduction = Reduction::sum;
  bool keeps_short = false;  ///< Windows that the end of an episode cuts short.
};

struct AgentSpec {
  enum class Algorithm : std::uint8_t { ddpg, td3, sac, ppo };
  Algorithm algorithm = Algorithm::ddpg;
  GeneralSpec general;
  ActorSpec actor;
  BufferSpec buffer;
  ReturnSpec returns;
  std::int64_t batch_size = 1;
  bool normalize_states = false;
  bool normalize_rewards = false;  ///< For PPO, the returns.

  NetworkSpec policy;  ///< For PPO, the actor-critic.
  OptimizerSpec optimizer;
  ScheduleSpec policy_schedule;

  // Off policy.
  NetworkSpec critic;
  ScheduleSpec critic_schedule;
  std::int64_t critics = 1;
  std::int64_t policy_lag = 1;
  double rho = 0;

  // SAC.
  double alpha = 0;
  double target_entropy = 0;
  std::optional<OptimizerSpec> alpha_optimizer;
  ScheduleSpec alpha_schedule;

  // PPO.
  double gae_lambda = 0;
  double target_kl = 0;
  double epsilon = 0;
  double clip_q = 0;
  double entropy_coefficient = 0;
  double value_coefficient = 0;
  bool normalize_advantage = false;
};

class Section;

/// Whether the top level of a configuration is meant to be an agent's.
bool describes_agent(const Section& top);
AgentSpec read_agent(Section& top);

}  // namespace plait::learn
