#include "learn/rl/member.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

#include "core/fail.hpp"
#include "learn/dense.hpp"
#include "learn/description.hpp"
#include "learn/messages.hpp"
#include "learn/store/records.hpp"
#include "learn/weights.hpp"

namespace plait::learn {
namespace {

std::unique_ptr<Network> open(const NetworkSpec& spec, Runtime& runtime, Processor& processor) {
  if (!spec.dense) {
    auto [network, attachments] = runtime.open_network(spec.file, processor.device());
    const auto description = read_description(attachments, spec.file);
    if (description && !description->scaling.empty()) {
      refuse(spec.file +
             " was trained on scaled values; an agent takes it only through load_model");
    }
    return std::move(network);
  }
  auto network =
      make_dense(*spec.dense, spec.dense->dtype.value_or(DType::float32), runtime, processor);
  write_tensors(processor, *network, draw_dense_weights(*spec.dense, runtime));
  return network;
}

bool is_named(const std::string& name, const std::string& last_part) {
  return name == last_part || name.ends_with("." + last_part);
}

}  // namespace

Member::Member(std::string name, std::unique_ptr<Network> network, Runtime& runtime,
               Processor& processor)
    : name_(std::move(name)),
      runtime_(runtime),
      processor_(processor),
      network_(std::move(network)) {}

Member::Member(std::string name, const NetworkSpec& spec, Runtime& runtime, Processor& processor)
    : Member(std::move(name), open(spec, runtime, processor), runtime, processor) {
  dense_ = spec.dense;
}

void Member::train_with(const OptimizerSpec& optimizer, const ScheduleSpec& schedule,
                        const Group& group) {
  new_trainer_ = [&, this] {
    return std::make_shared<Trainer>(optimizer, schedule, processor_, *network_, group);
  };
  trainer_ = new_trainer_();
}

Array Member::on_host(const Array& array, Buffer& buffer) {
  if (array.device == Device{} && array.dtype == DType::float32) return array;
  processor_.copy(array, buffer.resize(runtime_.processor({}), DType::float32, array.shape));
  return *buffer;
}

Arrays Member::forward(std::initializer_list<Array> inputs, const Pass& pass, std::size_t least,
                       std::size_t most) {
  inputs_.assign(inputs);
  for (std::size_t i = 0; i < inputs_.size(); ++i) inputs_[i] = input_stages_[i].move(inputs_[i]);
  asked_ = pass.input_gradients;
  outputs_ = network_->forward(inputs_, pass);
  if (outputs_.size() < least || outputs_.size() > most) {
    fail(ErrorCode::invalid_argument,
         "the network '{}' gives {} outputs, but this algorithm needs {}", name_, outputs_.size(),
         least);
  }
  const std::int64_t rows = inputs_[0].shape[0];
  host_outputs_.resize(outputs_.size());
  output_buffers_.resize(outputs_.size());
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Shape& shape = outputs_[i].shape;
    if (shape.empty() ? rows != 1 : shape[0] != rows) {
      fail(ErrorCode::invalid_argument,
           "the network '{}' gives the shape {} for {} samples, but must give a row for each",
           name_, describe(shape), rows);
    }
    host_outputs_[i] = on_host(outputs_[i], output_buffers_[i]);
  }
  return host_outputs_;
}

Floats Member::backward(std::span<const Floats> gradients, const Array& weight_gradients) {
  gradients_.assign(outputs_.size(), Array());
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].empty()) continue;
    const Array given{
        const_cast<float*>(gradients[i].data()), DType::float32, {}, outputs_[i].shape};
    gradients_[i] = gradient_stages_[i].convert(gradient_stages_[i].move(given), outputs_[i].dtype);
  }
  const Arrays results = network_->backward(gradients_, weight_gradients);
  if (asked_ == 0) return {};
  const Array& result = results[std::countr_zero(asked_)];
  return result.data ? on_host(result, input_gradient_).as<const float>() : Floats();
}

void Member::start_orthogonal() {
  Records tensors;
  for (const auto& [name, shape, strides, offset] : network_->parameters()) {
    const bool is_weight = is_named(name, "weight");
    if ((!is_weight && !is_named(name, "bias")) || shape.count() == 0) continue;
    const Array& values = (tensors[name] = new_record(DType::float32, shape)).array;
    if (is_weight && shape.size() > 1) {
      runtime_.fill_orthogonal({values.data, values.dtype, {}, {shape[0], shape.count(1)}},
                               std::numbers::sqrt2);
    } else {
      std::ranges::fill(values.as<float>(), is_weight ? 1 : 0);
    }
  }
  write(tensors);
}

void Member::follow(const Member& live, double rho) {
  processor_.combine(1 - rho, live.network_->weights(), rho, network_->weights());
  const auto buffers = network_->untrained();
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].changes) processor_.copy(live.network_->untrained()[i].array, buffers[i].array);
  }
}

void Member::copy(const Member& live) { write(read_tensors(processor_, *live.network_)); }

void Member::write(const Records& tensors) {
  write_tensors(processor_, *network_, tensors);
  if (trainer_) trainer_->distrust();
}

void Member::load_weights(Records tensors, const std::string& origin, Commits& commits) {
  check_tensors(*network_, tensors, fmt::format("'{}' in {}", name_, origin));
  commits.emplace_back([this, tensors = std::move(tensors)] { write(tensors); });
}

void Member::save(Records& shared, Records& own) const {
  if (!trainer_) return;
  add_under(shared, "optimizer/" + name_ + "/", trainer_->shared_state());
  add_under(own, "accumulated/" + name_ + "/", trainer_->own_state());
}

void Member::load(const Records& shared, const Records* own, Commits& commits,
                  std::vector<std::string>& afresh) {
  if (!trainer_) return;
  const auto fresh = new_trainer_();
  const Records accumulated = own ? records_under(*own, "accumulated/" + name_ + "/") : Records();
  for (const std::string& lost : fresh->load(records_under(shared, "optimizer/" + name_ + "/"),
                                             own ? &accumulated : nullptr)) {
    afresh.push_back(fmt::format("{} ({})", lost, name_));
  }
  commits.emplace_back([this, fresh] { trainer_ = fresh; });
}

}  // namespace plait::learn
