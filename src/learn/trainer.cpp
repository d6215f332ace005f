#include "learn/trainer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/fail.hpp"
#include "learn/deferral.hpp"
#include "learn/random.hpp"
#include "learn/store/records.hpp"
#include "learn/weights.hpp"
#include "plait/shm/heap.hpp"

namespace plait::learn {
namespace {

void check_finite(double value, const char* what) {
  if (!std::isfinite(value)) {
    fail(ErrorCode::invalid_argument,
         "{} is not finite ({}), so the batch was refused and nothing has changed; look for NaN or "
         "infinity in the data, scale it, or lower the learning rate",
         what, value);
  }
}

/// A gradient whose square overflows would stop Adam for good. Returns `norm`.
double check_square(double norm, DType dtype, bool is_clipped) {
  const bool overflows = dtype == DType::float32 && norm * norm > std::numeric_limits<float>::max();
  if (overflows && !is_clipped) {
    check_finite(std::numeric_limits<double>::infinity(), "the gradient's square");
  }
  return norm;
}

}  // namespace

void check_some_samples(double samples, const Group& group) {
  if (samples > 0) return;
  fail(ErrorCode::invalid_argument, "the batch is empty{}", group.alone() ? "" : " on every rank");
}

Trainer::Trainer(const OptimizerSpec& spec, const ScheduleSpec& schedule, Processor& processor,
                 Network& network, const Group& group)
    : processor_(processor),
      network_(network),
      group_(group),
      optimizer_(spec, schedule, processor, network),
      statistics_(processor, network),
      window_length_(spec.accumulation_steps),
      max_norm_(spec.max_grad_norm),
      reached_(network.parameters().size()),
      summary_(slots + reached_.size() + statistics_.count()) {
  const Array& weights = network.weights();
  message_ = {nullptr, weights.dtype, weights.device, {weights.count() + std::ssize(summary_)}};
  const bool is_resident = !group.alone() && weights.device == Device{};
  memory_ = is_resident ? allocate_shared(message_.bytes()) : processor.allocate(message_.bytes());
  message_.data = memory_.get();
  if (is_resident) processor.zero(message_);
  gradient_ = message_.part(0, weights.count());
  if (group.alone() && window_length_ == 1 && max_norm_ == 0) allow_deferral(network);
  if (window_length_ > 1) accumulated_.resize(processor, weights.dtype, weights.shape);
}

double Trainer::finish(const Contribution& mine, std::exception_ptr error, double limit) {
  // In a window, each call's gradient is divided by that call's total weight before it is added. So
  // the summary goes first, and the gradients cross once, at the window's end.
  const bool is_windowed = window_length_ > 1;
  if (!error) {
    error = failure_of([&] {
      check_finite(mine.loss, "the loss");
      if (mine.samples == 0) processor_.zero(gradient_);
      if (is_windowed) check_square(checked_norm(1), gradient_.dtype, max_norm_ > 0);
    });
  }
  fill_summary(mine, error != nullptr);
  exchange(!is_windowed);
  check_summary(error);

  const double scale = 1 / summary_[weight];
  if (notes()[0] > limit) {
    statistics_.restore();
    return summary_[loss] * scale;
  }
  if (!is_windowed) {
    update(scale, check_square(checked_norm(scale), gradient_.dtype, max_norm_ > 0));
  } else if (window_ + 1 < window_length_) {
    processor_.combine(scale, gradient_, 1, *accumulated_);
    std::ranges::transform(reached_, reach_flags(), reached_.begin(),
                           [](bool earlier, double now) { return earlier || now > 0; });
    ++window_;
  } else {
    processor_.combine(1, *accumulated_, scale, gradient_);
    group_.sum(processor_, gradient_);
    update(1, checked_norm(1));
    processor_.zero(*accumulated_);
  }
  if (!group_.alone()) statistics_.apply(summary_[samples], changes());
  return summary_[loss] * scale;
}

void Trainer::fill_summary(const Contribution& mine, bool failed) {
  summary_[failures] = failed ? 1 : 0;
  summary_[weight] = mine.weight;
  summary_[loss] = mine.weight * mine.loss;
  summary_[samples] = mine.samples;
  std::ranges::transform(mine.notes, &summary_[first_note],
                         [&](double note) { return mine.weight * note; });
  summary_[weight_doubts] = weights_in_doubt_ ? 1 : 0;
  summary_[rate_doubts] = rate_in_doubt_ ? 1 : 0;
  const auto reached = network_.reached();
  if (mine.samples == 0 || reached.empty()) {
    std::ranges::fill(reach_flags(), mine.samples == 0 ? 0 : 1);
  } else {
    std::ranges::copy(reached, reach_flags().begin());
  }
  statistics_.changes(mine.samples, changes());
}

Trainer::Notes Trainer::notes() const {
  Notes means{};
  for (std::size_t i = 0; i < means.size(); ++i)
    means[i] = summary_[first_note + i] / summary_[weight];
  return means;
}

void Trainer::exchange(bool with_gradient) {
  if (group_.alone()) return;
  if (!with_gradient) return group_.sum(summary_);
  const Array tail = message_.part(gradient_.count(), std::ssize(summary_));
  processor_.copy(Array::of(summary_), tail);
  group_.sum(processor_, message_);
  processor_.copy(tail, Array::of(summary_));
}

void Trainer::check_summary(const std::exception_ptr& error) {
  if (summary_[failures] > 0) group_.agree(error);
  check_some_samples(summary_[samples], group_);
  check_finite(summary_[loss], "the loss");
  for (const double change : changes()) check_finite(change, "a buffer of the model");
  if (group_.alone()) return;
  if (summary_[weight_doubts] > 0) {
    group_.require_equal(
        mix(checksum(read_tensors(processor_, network_)), checksum(shared_state())),
        "the ranks hold different weights or optimizer states; a model or a checkpoint must be "
        "loaded, and weights must be set, on every rank");
    weights_in_doubt_ = false;
  }
  if (summary_[rate_doubts] > 0) {
    group_.require_equal(std::bit_cast<std::uint64_t>(learning_rate()),
                         "the ranks have different learning rates; set the same on every rank");
    rate_in_doubt_ = false;
  }
}

double Trainer::checked_norm(double scale) {
  // Without clipping the norm only has to be finite, so it can do without what was deferred.
  double squares = 0;
  std::int64_t first = 0;
  for (const DeferredGradient& deferred : deferred_gradients(network_)) {
    squares += processor_.sum_of_squares(gradient_.part(first, deferred.offset - first));
    first = deferred.end();
  }
  squares += processor_.sum_of_squares(gradient_.part(first, gradient_.count() - first));
  const double norm = scale * std::sqrt(squares);
  check_finite(norm, "the gradient");
  return norm;
}

void Trainer::update(double scale, double norm) {
  if (max_norm_ > 0) scale *= std::min(1.0, max_norm_ / (norm + 1e-6));  // As clip_grad_norm_.
  const std::span<const double> now = reach_flags();
  for (std::size_t i = 0; i < reached_.size(); ++i) reached_[i] |= now[i] > 0 ? 1 : 0;
  optimizer_.update(gradient_, scale, reached_);
  std::ranges::fill(reached_, 0);
  window_ = 0;
}

void Trainer::set_learning_rate(double rate) {
  optimizer_.set_learning_rate(rate);
  rate_in_doubt_ = true;
}

Records Trainer::shared_state() const {
  Records state = optimizer_.save();
  state["window"] = record_of<std::int64_t>({window_});
  state["reached"] = record_of(reached_);
  return state;
}

Records Trainer::own_state() const {
  return window_ == 0 ? Records() : split_parameters(processor_, network_, *accumulated_);
}

std::vector<std::string> Trainer::load(const Records& shared, const Records* own) {
  distrust();
  std::vector<std::string> afresh;
  if (shared.empty()) return {"the optimizer"};
  if (!optimizer_.load(shared)) afresh.emplace_back("the optimizer's moments");
  const std::int64_t window = values_of<std::int64_t>(shared, "window", 1)[0];
  const auto reached = values_of<std::uint8_t>(shared, "reached");
  if (window == 0) return afresh;
  if (own == nullptr || window >= window_length_ || reached.size() != reached_.size()) {
    afresh.push_back(fmt::format("the window of accumulation, which had {} batches", window));
    return afresh;
  }
  check_parameters(network_, *own, "the accumulated gradient");
  join_parameters(processor_, network_, *own, *accumulated_);
  std::ranges::copy(reached, reached_.begin());
  window_ = window;
  return afresh;
}

}  // namespace plait::learn
