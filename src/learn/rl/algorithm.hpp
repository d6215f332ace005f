#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "learn/reporter.hpp"
#include "learn/rl/bounds.hpp"
#include "learn/rl/member.hpp"
#include "learn/rl/moments.hpp"
#include "learn/rl/random.hpp"
#include "learn/rl/specs.hpp"
#include "plait/learn/agent.hpp"

namespace plait::learn {

/// What every algorithm works with. The agent owns it, and saves it.
struct Context {
  Runtime& runtime;
  Processor& processor;
  Group group;
  AgentSpec spec{};
  Spaces spaces{};
  Normalizer states{false};
  Normalizer rewards{false};  ///< For PPO, the returns.
  std::unique_ptr<Reporter> reporter{};
  std::uint64_t seed = 0;
  std::int64_t steps = 0;                          ///< Of training.
  std::vector<std::unique_ptr<Member>> members{};  ///< The policy first.

  Member& add_member(std::string name, const NetworkSpec& network) {
    return *members.emplace_back(
        std::make_unique<Member>(std::move(name), network, runtime, processor));
  }
};

using NamedArrays = std::vector<std::pair<std::string, Array>>;

/// The agent has checked all arguments, and normalised the states of `act` and `evaluate`.
class Algorithm {
 public:
  virtual ~Algorithm() = default;

  /// Throws unless the networks can take these states, and give these actions. Then it makes the
  /// buffer.
  virtual void prepare(const Spaces& spaces) = 0;
  virtual void store(const Experience& step) = 0;
  virtual void reset_rollout() {}
  virtual void end_episodes() = 0;

  /// These three are called only after `prepare`.
  [[nodiscard]] virtual bool is_ready() const = 0;
  virtual void check_ready() const = 0;
  [[nodiscard]] virtual std::int64_t steps_per_epoch() const { return 1; }

  /// Collective, once all ranks are ready. It is step number `Context::steps`, from 0.
  virtual Losses train(Random& random) = 0;

  /// Fills `actions`, and returns the shape of one. It explores if `random` is given.
  virtual Shape act(const Array& states, Random* random, std::vector<float>& actions) = 0;
  /// In the units of the rewards. It may write to `actions`.
  virtual void evaluate(const Array& states, const Array& actions, std::vector<float>& values) = 0;

  /// Makes the target networks equal to the live ones.
  virtual void restart_targets() {}

  [[nodiscard]] virtual NamedArrays last_batch() const = 0;

  /// This rank's buffer and whatever else is its own. The records may point into them.
  [[nodiscard]] virtual Records save() const = 0;
  /// `spaces` are those of `saved`. With no environments, there is nothing saved. Returns what had
  /// to start afresh although it was saved, or "".
  virtual std::string load(const Records& saved, const Spaces& spaces, Commits& commits) = 0;
};

std::unique_ptr<Algorithm> make_deterministic(Context& context);  ///< DDPG and TD3.
std::unique_ptr<Algorithm> make_sac(Context& context);
std::unique_ptr<Algorithm> make_ppo(Context& context);

/// The shape of one row of a batch.
Shape sample_shape(const Shape& batch);

/// Tries `act` and `evaluate` on states of zeros, for `prepare`.
void try_spaces(Algorithm& algorithm, const Spaces& spaces);

/// Where 0 lies outside the bounds, a built-in policy that is clamped starts midway between them.
void start_within_bounds(Member& policy, const ActorSpec& spec);

/// The least sizes that a state and an action can have, as far as the configuration tells.
std::pair<std::int64_t, std::int64_t> least_sizes(const AgentSpec& spec);

/// Throws unless the output has one value for each sample.
Floats values_in(const Array& output, const Member& member);

/// To the range that SAC and PPO keep the logarithm of a standard deviation in. A NaN stays.
inline float clamp_log_sigma(float value) { return std::min(std::max(value, -20.0F), 2.0F); }

/// `values` has a row for each of `sums`.
void sum_rows(Floats values, std::span<float> sums);

/// Throws unless a network's mean and log sigma are equally large.
void check_gaussian(Arrays outputs);

}  // namespace plait::learn
