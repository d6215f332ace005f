#pragma once

#include <optional>
#include <vector>

#include "learn/rl/algorithm.hpp"
#include "learn/rl/replay.hpp"

namespace plait::learn {

/// What DDPG, TD3 and SAC share: the replay buffer, and critics that learn from their targets.
class OffPolicy : public Algorithm {
 public:
  void prepare(const Spaces& spaces) override;
  void store(const Experience& step) override;
  void end_episodes() override { replay_->end_episodes(); }
  [[nodiscard]] bool is_ready() const override { return replay_->is_ready(); }
  void check_ready() const override { replay_->check_ready(); }
  Losses train(Random& random) override;
  void evaluate(const Array& states, const Array& actions, std::vector<float>& values) override;
  void restart_targets() override;
  [[nodiscard]] NamedArrays last_batch() const override;
  [[nodiscard]] Records save() const override;
  std::string load(const Records& saved, const Spaces& spaces, Commits& commits) override;

 protected:
  explicit OffPolicy(Context& context);

  /// Fills `next_actions_`, in the critics' units, and `bonuses_`, which add to the next values.
  virtual void choose_next(const Array& next_states, Random& random) = 0;

  /// Runs the policy's pass for `Trainer::step`, and returns its loss.
  virtual double policy_gradient(const Array& states, Random& random, const Array& gradient) = 0;
  virtual void finish_policy_step() {}

  virtual void to_critic_units(std::span<float> /*actions*/) const {}

  /// The mean over the batch of the least value that the first `count` critics give. Sets
  /// `action_gradients_` to the gradient of minus that.
  double judge(const Array& states, Floats actions, std::size_t count);

  /// Reports a network's loss, if that is due.
  void report(std::string_view subject, const Member& member, double loss) const;

  struct Pair {
    Member* live;
    Member* target;
  };
  Pair add_target(Member& live, std::string name, const NetworkSpec& network);

  Context& context_;
  const AgentSpec& spec_;
  Bounds bounds_;
  Member& policy_;
  std::vector<float> next_actions_;
  std::vector<float> bonuses_;
  std::vector<float> action_gradients_;

 private:
  void compute_targets(Random& random);
  double train_critic(Member& critic, Random& random);
  [[nodiscard]] Array actions_of(Floats values) const {
    return batch_of(values, context_.spaces.action);
  }

  std::vector<Pair> critics_;
  std::vector<Pair> followers_;  ///< Every network that has a target.
  std::unique_ptr<Replay> replay_;

  ReplayBatch batch_;
  Array states_;
  std::vector<float> normal_states_;
  std::vector<float> normal_next_states_;
  std::vector<float> targets_;
  std::vector<float> errors_;
  std::vector<float> least_;
  std::vector<std::size_t> judges_;
  std::vector<float> slopes_;
};

}  // namespace plait::learn
