#include "learn/optimizer.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "learn/deferral.hpp"
#include "learn/schedule.hpp"
#include "learn/store/records.hpp"
#include "learn/weights.hpp"

namespace plait::learn {

namespace {

using Kind = OptimizerSpec::Kind;

/// Calls `use(first, part)` for bands that make up `deferred`. All are computed at its start.
void for_each_band(Processor& processor, const DeferredGradient& deferred, const Array& gradient,
                   const auto& use) {
  constexpr std::int64_t band_bytes = 128 << 10;
  constexpr std::int64_t tile_rows = 6;
  const auto& [offset, x, dy] = deferred;
  const auto size = static_cast<std::int64_t>(info(gradient.dtype).bytes);
  const std::int64_t most = (band_bytes / (dy.stride * size) / tile_rows + 1) * tile_rows;
  for (std::int64_t first = 0; first < x.columns; first += most) {
    const std::int64_t inputs = std::min(most, x.columns - first);
    const Array band = gradient.part(offset, inputs * dy.stride);
    processor.weight_gradient(
        band.dtype, {static_cast<std::byte*>(x.data) + first * size, x.rows, inputs, x.stride}, dy,
        {band.data, inputs, dy.columns, dy.stride});
    use(offset + first * dy.stride, band);
  }
}

}  // namespace

Optimizer::Optimizer(const OptimizerSpec& spec, ScheduleSpec schedule, Processor& processor,
                     Network& network)
    : spec_(spec),
      schedule_(std::move(schedule)),
      processor_(processor),
      network_(network),
      steps_(network.parameters().size()) {
  const auto keep = [&](const char* name) {
    moments_.emplace_back(name, Buffer());
    moments_.back().second.resize(processor, network.weights().dtype, network.weights().shape);
  };
  if (spec.kind != Kind::sgd) {
    keep("exp_avg/");
    keep("exp_avg_sq/");
    if (spec.amsgrad) keep("max_exp_avg_sq/");
  } else if (spec.momentum != 0) {
    keep("momentum_buffer/");
  }
}

void Optimizer::update(const Array& gradient, double gradient_scale,
                       std::span<const std::uint8_t> reached) {
  const double rate = learning_rate();
  const auto& parameters = network_.parameters();
  const auto is_reached = [&](std::size_t i) { return reached.empty() || reached[i] != 0; };
  // Neighbours at the same step, which usually are all parameters, share one call.
  for (std::size_t first = 0, end = 1; first < parameters.size(); first = end++) {
    if (!is_reached(first)) continue;
    const std::int64_t step = ++steps_[first];
    for (; end < parameters.size() && is_reached(end) && steps_[end] + 1 == step; ++end) {
      steps_[end] = step;
    }
    std::int64_t start = parameters[first].offset;
    const std::int64_t stop = end < parameters.size() ? parameters[end].offset : gradient.count();
    const auto use = [&](std::int64_t from, const Array& part) {
      update_range(part, gradient_scale, rate, from, step);
    };
    for (const DeferredGradient& deferred : deferred_gradients(network_)) {
      if (deferred.offset < start || deferred.offset >= stop) continue;
      use(start, gradient.part(start, deferred.offset - start));
      for_each_band(processor_, deferred, gradient, use);
      start = deferred.end();
    }
    use(start, gradient.part(start, stop - start));
  }
  ++updates_;
}

void Optimizer::update_range(const Array& gradient, double scale, double rate, std::int64_t first,
                             std::int64_t step) {
  const auto moment = [&](std::size_t i) {
    return i < moments_.size() ? moments_[i].second->part(first, 0).data : nullptr;
  };
  const Array weights = network_.weights().part(first, gradient.count());
  const void* slope = gradient.data;
  if (spec_.kind == Kind::sgd) {
    processor_.sgd({scale, rate, spec_.momentum, spec_.dampening, spec_.weight_decay,
                    spec_.nesterov, step == 1},
                   weights, slope, moment(0));
  } else {
    processor_.adam({scale, rate, spec_.beta1, spec_.beta2, spec_.eps, spec_.weight_decay,
                     spec_.kind == Kind::adamw, step},
                    weights, slope, moment(0), moment(1), moment(2));
  }
}

double Optimizer::learning_rate() const {
  const double scheduled = scheduled_rate(schedule_, spec_.learning_rate, updates_);
  const auto [rate, since] = set_rate_;
  if (rate < 0) return scheduled;
  const double then =
      scheduled_rate(schedule_, spec_.learning_rate, static_cast<std::int64_t>(since));
  return then > 0 ? rate * (scheduled / then) : rate;
}

void Optimizer::set_learning_rate(double rate) {
  if (!(rate >= 0 && rate <= 1e38)) {
    fail(ErrorCode::invalid_argument, "the learning rate is {}, but must be from 0 to 1e38", rate);
  }
  set_rate_ = {rate, static_cast<double>(updates_)};
}

Records Optimizer::save() const {
  Records saved{{"updates", record_of<std::int64_t>({updates_})},
                {"set_rate", record_of<double>({set_rate_[0], set_rate_[1]})}};
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    saved["step/" + network_.parameters()[i].name] = record_of<std::int64_t>({steps_[i]});
  }
  for (const auto& [name, values] : moments_) {
    add_under(saved, name, split_parameters(processor_, network_, *values));
  }
  return saved;
}

bool Optimizer::load(const Records& saved) {
  updates_ = values_of<std::int64_t>(saved, "updates", 1)[0];
  std::ranges::copy(values_of<double>(saved, "set_rate", 2), set_rate_.begin());
  // A parameter may have been frozen when the state was saved.
  const auto is_saved = [&](const Parameter& parameter) {
    return saved.contains("step/" + parameter.name) &&
           std::ranges::all_of(moments_, [&](const auto& moment) {
             return saved.contains(moment.first + parameter.name);
           });
  };
  if (!std::ranges::all_of(network_.parameters(), is_saved)) return false;
  for (const auto& [name, values] : moments_) {
    const Records tensors = records_under(saved, name);
    check_parameters(network_, tensors, "the optimizer's state");
    join_parameters(processor_, network_, tensors, *values);
  }
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    steps_[i] = values_of<std::int64_t>(saved, "step/" + network_.parameters()[i].name, 1)[0];
  }
  return true;
}

}  // namespace plait::learn
