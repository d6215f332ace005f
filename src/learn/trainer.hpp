#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "learn/group.hpp"
#include "learn/optimizer.hpp"
#include "learn/statistics.hpp"

namespace plait::learn {

/// One rank's part in a step.
struct Contribution {
  double samples = 0;  ///< With none, the rank has run no pass.
  double weight = 0;   ///< Of its loss in the mean over ranks.
  double loss = 0;
  std::array<double, 4> notes{};  ///< Further numbers, which are averaged like the loss.
};

/// Throws if the ranks together have none.
void check_some_samples(double samples, const Group& group);

/// Turns the gradients of one network into updates: weighs the ranks' batches, accumulates, clips,
/// and refuses on all ranks what is bad on one.
class Trainer {
 public:
  Trainer(const OptimizerSpec& spec, const ScheduleSpec& schedule, Processor& processor,
          Network& network, const Group& group);

  /// `compute` takes the array for the gradient of its weight times its loss, and returns its
  /// contribution. Returns the loss over all ranks. If this throws, nothing has changed.
  /// Nor has it if the first of the notes comes out above `limit`.
  template <class Compute>
  double step(const Compute& compute, double limit = std::numeric_limits<double>::infinity()) {
    statistics_.remember();
    Contribution mine;
    const auto error = failure_of([&] { mine = compute(gradient_); });
    try {
      return finish(mine, error, limit);
    } catch (...) {
      statistics_.restore();
      throw;
    }
  }

  using Notes = decltype(Contribution::notes);

  /// Those of the last step, over all ranks.
  [[nodiscard]] Notes notes() const;

  [[nodiscard]] std::int64_t updates() const { return optimizer_.updates(); }
  [[nodiscard]] double learning_rate() const { return optimizer_.learning_rate(); }
  void set_learning_rate(double rate);

  /// Whether the last step ended a window of accumulation, and so changed the weights.
  [[nodiscard]] bool has_updated() const { return window_ == 0; }

  /// After the weights were set from outside: the next step makes sure that all ranks did alike.
  void distrust() { weights_in_doubt_ = true; }

  [[nodiscard]] Records shared_state() const;
  [[nodiscard]] Records own_state() const;

  /// For a new trainer. `own` may be null. Returns what had to start afresh, if anything.
  std::vector<std::string> load(const Records& shared, const Records* own);

 private:
  /// What travels behind the gradient. Then come a flag for each parameter, and the statistics.
  enum Slot : std::uint8_t {
    failures,
    weight,
    loss,
    samples,
    weight_doubts,
    rate_doubts,
    first_note,
    slots = first_note + std::tuple_size_v<Notes>
  };

  double finish(const Contribution& mine, std::exception_ptr error, double limit);
  void fill_summary(const Contribution& mine, bool failed);
  void exchange(bool with_gradient);
  void check_summary(const std::exception_ptr& error);
  double checked_norm(double scale);
  void update(double scale, double norm);
  [[nodiscard]] std::span<double> reach_flags() { return {&summary_[slots], reached_.size()}; }
  [[nodiscard]] std::span<double> changes() {
    return std::span(summary_).last(statistics_.count());
  }

  Processor& processor_;
  Network& network_;
  const Group& group_;
  Optimizer optimizer_;
  Statistics statistics_;
  std::int64_t window_length_;
  double max_norm_;

  std::vector<std::uint8_t> reached_;  ///< In this window, on any rank.
  std::vector<double> summary_;
  std::shared_ptr<void> memory_;
  Array message_;  ///< The gradient and then the summary, for one allreduce.
  Array gradient_;
  Buffer accumulated_;  ///< This rank's share of the window so far.
  std::int64_t window_ = 0;
  bool weights_in_doubt_ = false;
  bool rate_in_doubt_ = false;
};

}  // namespace plait::learn
