#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/learn/array.hpp"
#include "plait/learn/setup.hpp"

namespace plait::learn {

/// One step of one environment, or of several.
struct Transitions {
  /// If set, every tensor has a first axis that counts the environments.
  bool many = false;
  TensorView state{};
  TensorView action{};
  TensorView reward{};
  /// Where the step led, before any reset. PPO needs it only with a truncation.
  std::optional<TensorView> next_state{};
  /// Flags, as 0 or 1. After a termination nothing more can be earned. A truncation, such as a time
  /// limit, ends an episode that could have gone on.
  std::optional<TensorView> terminated{};
  std::optional<TensorView> truncated{};
};

struct Losses {
  double policy = 0;
  double value = 0;
};

/// DDPG, TD3, SAC or PPO, with its networks and its buffer. One thread may use it at a time. A call
/// that throws stores nothing.
class Agent {
 public:
  explicit Agent(const ReadSource& config, Placement placement = {},
                 Runtime& runtime = *plait_torch_runtime());
  explicit Agent(const std::filesystem::path& config, Placement placement = {},
                 Runtime& runtime = *plait_torch_runtime())
      : Agent([&] { return Source::file(config); }, std::move(placement), runtime) {}
  Agent(Agent&&) noexcept;
  Agent& operator=(Agent&&) noexcept;
  ~Agent();

  /// Whether it is PPO, which fills a rollout, trains on it and resets it.
  [[nodiscard]] bool is_on_policy() const;
  [[nodiscard]] bool is_discrete() const;

  /// The first call fixes the shapes of a state and of an action.
  void store(const Transitions& step, const Call& call = {});
  void reset_rollout();

  /// Before environments are restarted: their running episodes count as truncated.
  void end_episodes();

  /// Whether every rank has stored enough to train. Collective.
  [[nodiscard]] bool is_ready();

  /// Trains on one batch. Collective: when it throws on one rank, it throws on all.
  Losses train_step(const Call& call = {});
  /// Takes the place of `train_step` on a rank that cannot call it, so that the others throw too.
  [[noreturn]] void refuse_train_step(const std::exception_ptr& reason);

  /// The training steps that use each transition of a rollout once, on the rank with the longest.
  /// Collective. Off policy it is 1.
  [[nodiscard]] std::int64_t steps_per_epoch();

  /// `state` is one state or a batch. `action` needs only the right number of elements.
  void predict(const TensorView& state, const TensorView& action, bool explore = false,
               const Call& call = {});
  /// The same into the agent's own memory on the host, which the next call reuses.
  const Array& predict(const TensorView& state, bool explore = false, const Call& call = {});

  /// The first critic's Q, or PPO's V, which needs no action. Both are in the units of the rewards.
  void evaluate(const TensorView& state, const std::optional<TensorView>& action,
                const TensorView& value, const Call& call = {});
  const Array& evaluate(const TensorView& state, const std::optional<TensorView>& action,
                        const Call& call = {});

  /// As those of `Model`, with names such as `policy/fc0.weight`.
  [[nodiscard]] std::vector<std::pair<std::string, Array>> weights() const;
  void read_weights(const std::string& name, const TensorView& values, const Call& call = {}) const;
  void write_weights(std::span<const std::pair<std::string, TensorView>> named,
                     const Call& call = {});

  /// What the last training step drew and computed on this rank, until the next call.
  [[nodiscard]] std::vector<std::pair<std::string, Array>> last_batch() const;

  /// None of these is collective, and a save that fails or is killed harms no earlier one.
  void save_checkpoint(const std::filesystem::path& folder) const;
  void load_checkpoint(const std::filesystem::path& folder);
  /// Takes only the networks from a checkpoint, with the statistics that scale their inputs.
  void load_model(const std::filesystem::path& folder);

  [[nodiscard]] std::int64_t train_steps() const;
  void log(std::string_view metric, std::int64_t step, double value);

  /// Draws the agent's random numbers anew, as after `set_seed`.
  void reseed();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::learn
