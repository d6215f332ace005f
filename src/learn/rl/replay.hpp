#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "learn/network.hpp"
#include "learn/rl/experience.hpp"
#include "learn/rl/priorities.hpp"
#include "learn/rl/specs.hpp"

namespace plait::learn {

/// Windows of up to `nstep` steps. The target of one is its reward plus its discount times the
/// value of its next state.
struct ReplayBatch {
  std::vector<std::int64_t> slots;
  std::vector<float> states;
  std::vector<float> actions;
  std::vector<float> rewards;
  std::vector<float> next_states;
  std::vector<float> discounts;
  std::vector<float> weights;  ///< They undo the bias of prioritized draws.
};

/// A ring of rows, each with one step of every environment. It lies on the host.
class Replay {
 public:
  Replay(const AgentSpec& spec, const Spaces& spaces, Processor& host);

  static void check_fits(const BufferSpec& spec, std::int64_t state_size, std::int64_t action_size);

  void add(const Experience& step);
  void end_episodes();

  /// Throws, with the reason, unless a batch can be drawn.
  void check_ready() const;
  [[nodiscard]] bool is_ready() const { return filled() >= least_rows_ && windows_ > 0; }

  /// `number` counts the batches before this one.
  void draw(Random& random, std::int64_t size, std::int64_t number, ReplayBatch& batch);
  void set_errors(const ReplayBatch& batch, Floats errors);

  /// The records point into the buffer.
  [[nodiscard]] Records save() const;
  /// For a new buffer, whose size and windows may be others. It keeps the newest steps that fit.
  void load(const Records& saved);

 private:
  struct Mark {
    Ending ending;
    bool starts_window;  ///< One that is complete, and may be drawn.
  };

  [[nodiscard]] std::int64_t filled() const { return std::min(written_, rows_); }
  [[nodiscard]] std::int64_t first_slot(std::int64_t row) const {
    return row % rows_ * environments_;
  }
  [[nodiscard]] float* record(std::int64_t slot) const { return records_ + slot * record_size_; }

  /// Marks the windows that end in this row, and lists their slots in `changed_`.
  void close_windows(std::int64_t row);
  /// Sets entry `i`'s reward and discount, and returns the last slot of its window.
  std::int64_t follow_window(ReplayBatch& batch, std::size_t i) const;

  ReturnSpec returns_;
  std::optional<PrioritySpec> priority_spec_;
  std::int64_t environments_;
  std::int64_t rows_;
  std::int64_t least_rows_;
  std::int64_t state_size_;
  std::int64_t action_size_;
  std::int64_t record_size_;

  std::vector<std::shared_ptr<void>> memory_;
  float* records_;  ///< For each slot the state, the action and the next state.
  float* rewards_;  ///< Apart, so that a long window reads little memory.
  Mark* marks_;
  std::optional<Priorities> priorities_;
  float highest_priority_ = 1;

  std::int64_t written_ = 0;
  std::int64_t windows_ = 0;
  std::vector<std::int64_t> open_;  ///< For each environment, the steps whose windows are open.
  std::vector<std::int64_t> changed_;
};

}  // namespace plait::learn
