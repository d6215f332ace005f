#include <algorithm>
#include <array>
#include <utility>

#include "core/fail.hpp"
#include "learn/config/sections.hpp"
#include "learn/dense.hpp"
#include "learn/loss.hpp"
#include "learn/model_state.hpp"
#include "learn/random.hpp"
#include "learn/store/records.hpp"
#include "learn/weights.hpp"

namespace plait::learn {
namespace {

double leading_extent(const TensorView& tensor) {
  return tensor.axes().empty() ? 1 : std::max(static_cast<double>(tensor.axes()[0].extent), 1.0);
}

/// Beside empty labels, an input such as a mesh may be whole.
bool has_no_samples(Tensors inputs, Tensors labels) {
  const auto is_empty = [](const TensorView& tensor) { return tensor.count() == 0; };
  if (labels.empty()) return is_empty(inputs[0]);
  return std::ranges::any_of(inputs, is_empty) && std::ranges::all_of(labels, is_empty);
}

}  // namespace

bool has_float64(Tensors tensors) {
  return std::ranges::contains(tensors, DType::float64, &TensorView::dtype);
}

Model::State::State(const Source& config, Placement placement, Group ranks, Runtime& torch)
    : name(std::move(placement.name)),
      group(std::move(ranks)),
      runtime(torch),
      processor(torch.processor(placement.device)) {
  const std::string resolved = Section::read(config, [&](Section& top) { spec = read_model(top); });
  fingerprint = checksum(shared_settings(resolved));
  scaling = Scaling(spec.scaling);
  if (const auto& dense = spec.network.dense) {
    parts = new_parts(dense->dtype.value_or(least_type));
    write_tensors(processor, *parts.network, draw_dense_weights(*dense, runtime));
  } else {
    auto [network, attachments] = runtime.open_network(spec.network.file, processor.device());
    parts.network = std::move(network);
    parts = new_parts(dtype());
    scaling = scaling_for(read_description(attachments, spec.network.file), spec.network.file);
  }
  if (spec.loss) loss = make_loss(*spec.loss, runtime, processor);
  seed = runtime.draw_seed();
  reporter = std::make_unique<Reporter>(spec.general, group.rank(), name, config.text);
  if (spec.general.verbose && group.rank() == 0) print_settings(name, resolved);
}

Model::State::Parts Model::State::new_parts(DType type) const {
  Parts fresh{parts.network, nullptr};
  if (spec.network.dense && (!parts.network || type != dtype())) {
    fresh.network = make_dense(*spec.network.dense, type, runtime, processor);
  }
  if (spec.optimizer) {
    fresh.trainer =
        std::make_shared<Trainer>(*spec.optimizer, spec.schedule, processor, *fresh.network, group);
  }
  return fresh;
}

void Model::State::change_type(DType type) {
  if (type == dtype()) return;
  Parts fresh = new_parts(type);
  write_tensors(processor, *fresh.network, read_tensors(processor, *parts.network));
  if (fresh.trainer) fresh.trainer->load(parts.trainer->shared_state(), nullptr);
  parts = std::move(fresh);
}

Trainer& Model::State::trainer() const {
  if (!parts.trainer) {
    fail(ErrorCode::invalid_argument,
         "the model '{}' cannot be trained: its configuration has no section 'optimizer'", name);
  }
  return *parts.trainer;
}

Arrays Model::State::forward(Tensors tensors, const Pass& pass) {
  if (!pass.training && follows_data() && has_float64(tensors)) change_type(DType::float64);
  const std::span<Array> arrays = inputs.take(tensors, "input");
  scaling.inputs.check_count(arrays.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!scaling.inputs.has(i)) continue;
    const auto map = scaling.inputs.map(i, arrays[i].shape, Scales::Way::in);
    // A network with no trained weights does not say its type, and narrows its inputs itself.
    const bool stays_wide =
        arrays[i].dtype == DType::float64 && parts.network->parameters().empty();
    arrays[i] = inputs[i].convert(arrays[i], stays_wide ? DType::float64 : dtype(), map);
  }
  const Arrays given = parts.network->forward(arrays, pass);
  scaling.outputs.check_count(given.size());
  return given;
}

Contribution Model::State::evaluate(const Batch& batch, const Array* gradient) {
  if (batch.refusal) std::rethrow_exception(batch.refusal);
  if (!spec.loss) {
    fail(ErrorCode::invalid_argument, "the configuration of '{}' has no section 'loss'", name);
  }
  if (spec.loss->reduction == LossSpec::Reduction::none) {
    refuse("the loss has 'reduction: none', but a step needs one number; use mean or sum");
  }
  if (batch.inputs.empty()) refuse("there is no input array");
  // A sum counts the same on every rank, and a mean as much as it has terms.
  const bool is_sum = spec.loss->reduction == LossSpec::Reduction::sum;
  if (has_no_samples(batch.inputs, batch.labels)) return {.weight = is_sum ? 1.0 : 0.0};
  const TensorView& counted = batch.labels.empty() ? batch.inputs[0] : batch.labels[0];
  const double terms =
      spec.loss->file ? leading_extent(counted) : static_cast<double>(counted.count());
  const double weight = is_sum ? 1 : terms;

  const bool training = gradient != nullptr;
  const Arrays given = forward(batch.inputs, {.training = training,
                                              .weight_gradients = training,
                                              .seed = mix(mix(seed, steps.train), group.rank())});
  const std::span<Array> wanted = labels.take(batch.labels, "label");
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (!scaling.outputs.has(i)) continue;
    check_same_layout(wanted[i].shape, "label", given[i].shape, "the network's output");
    const auto map = scaling.outputs.map(i, given[i].shape, Scales::Way::in);
    const bool is_wide = given[i].dtype == DType::float64;
    wanted[i] = labels[i].convert(wanted[i], is_wide ? DType::float64 : dtype(), map);
  }
  const Loss::Result result = loss->evaluate(
      given, wanted, extra.take(batch.extra, "extra argument"), training ? weight : 0);
  if (training) parts.network->backward(result.gradients, *gradient);
  return {leading_extent(batch.inputs[0]), weight, result.value};
}

double Model::State::train(const Batch& batch) {
  const auto step = [&] {
    return trainer().step([&](const Array& gradient) { return evaluate(batch, &gradient); });
  };
  double value = 0;
  // Ranks must take the same branch here, even if only some of them have loaded a checkpoint.
  if (!has_trained) {
    group.require_equal(steps.train,
                        "the ranks are at different training steps; a checkpoint must be loaded on "
                        "every rank");
  }
  if (follows_data()) {
    const Parts earlier = parts;
    try {
      const bool is_wide = group.any(least_type == DType::float64 || has_float64(batch.inputs));
      group.together([&] { change_type(is_wide ? DType::float64 : DType::float32); });
      value = step();
    } catch (...) {
      parts = earlier;
      throw;
    }
  } else {
    value = step();
  }
  has_trained = true;
  if (reporter->is_due(++steps.train)) {
    reporter->report(name, steps.train, {{"loss", value}}, trainer().learning_rate());
  }
  return value;
}

double Model::State::validate(const Batch& batch) {
  Contribution mine;
  const auto error = failure_of([&] { mine = evaluate(batch, nullptr); });
  std::array totals{error ? 1.0 : 0.0, mine.samples, mine.weight, mine.weight * mine.loss};
  group.sum(totals);
  const auto [failures, samples, weight, weighted_loss] = totals;
  if (failures > 0) group.agree(error);
  check_some_samples(samples, group);
  reporter->log(name, "validation_loss", steps.train, weighted_loss / weight);
  return weighted_loss / weight;
}

Model::Model(const ReadSource& config, Placement placement, Runtime& runtime) {
  const CallScope scope;
  const Group group(std::exchange(placement.group, {}));
  group.together([&] { state_ = std::make_unique<State>(config(), placement, group, runtime); });
  if (group.alone()) return;
  group.require_equal(state_->fingerprint, differing_configurations);
  share_tensors(group, state_->processor, *state_->parts.network);
  state_->seed = group.broadcast(state_->seed);
}

Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

double Model::train(Tensors inputs, Tensors labels, Tensors extra, const Call& call) {
  const CallScope scope(call);
  return state_->train({inputs, labels, extra});
}

double Model::validate(Tensors inputs, Tensors labels, Tensors extra, const Call& call) {
  const CallScope scope(call);
  return state_->validate({inputs, labels, extra});
}

void Model::refuse_train(const std::exception_ptr& reason) {
  const CallScope scope;
  state_->train({.refusal = reason});
  std::rethrow_exception(reason);
}

void Model::refuse_validate(const std::exception_ptr& reason) {
  const CallScope scope;
  state_->validate({.refusal = reason});
  std::rethrow_exception(reason);
}

double Model::learning_rate() const {
  const CallScope scope;
  return state_->trainer().learning_rate();
}

void Model::set_learning_rate(double rate) {
  const CallScope scope;
  state_->trainer().set_learning_rate(rate);
}

Steps Model::steps() const { return state_->steps; }

void Model::log(std::string_view metric, std::int64_t step, double value) {
  const CallScope scope;
  state_->reporter->log(state_->name, metric, step, value);
}

void Model::reseed() { state_->seed = state_->runtime.draw_seed(); }

void set_seed(std::uint64_t seed, Runtime& runtime) { runtime.set_seed(seed); }

}  // namespace plait::learn
