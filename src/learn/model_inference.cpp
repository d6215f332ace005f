#include <algorithm>

#include "core/fail.hpp"
#include "learn/model_state.hpp"
#include "learn/random.hpp"

namespace plait::learn {
namespace {

void check_count(std::size_t given, std::size_t needed, const char* name, const char* reason) {
  if (given != needed) {
    fail(ErrorCode::invalid_argument, "the call has {} {} arrays, but {} {}", given, name, reason,
         needed);
  }
}

}  // namespace

void Model::infer(Tensors inputs, Tensors outputs, const Call& call) {
  const CallScope scope(call);
  State& state = *state_;
  const Scales& scales = state.scaling.outputs;
  const bool is_direct = outputs.size() == 1 && !scales.has(0);
  const Array destination = is_direct ? Stage::in_place(outputs[0]) : Array();
  const Arrays results =
      state.forward(inputs, {.seed = mix(~state.seed, state.steps.inference),
                             .destinations = {&destination, destination.data ? 1U : 0U}});
  check_count(outputs.size(), results.size(), "output", "the network gives");
  const auto map = [&](std::size_t i) { return scales.map(i, results[i].shape, Scales::Way::out); };
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    Stage::check_target(outputs[i], "output", results[i]);
    map(i);  // It may refuse the shape, and must do so before anything is written.
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    state.outputs[i].give(results[i], outputs[i], map(i));
  }
  ++state.steps.inference;
}

Arrays Model::predict(Tensors inputs, const Call& call) {
  const CallScope scope(call);
  State& state = *state_;
  const Arrays results = state.forward(inputs, {.seed = mix(~state.seed, state.steps.inference)});
  const DType real = has_float64(inputs) ? DType::float64 : DType::float32;
  const bool has_real = std::ranges::any_of(inputs, is_float, &TensorView::dtype);
  state.results.resize(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto map = state.scaling.outputs.map(i, results[i].shape, Scales::Way::out);
    const bool keeps_type = !map && !(has_real && is_float(results[i].dtype));
    state.results[i] =
        state.outputs[i].convert(results[i], keeps_type ? results[i].dtype : real, map);
  }
  ++state.steps.inference;
  return state.results;
}

void Model::input_gradients(Tensors inputs, Tensors weights, Tensors gradients, const Call& call) {
  const CallScope scope(call);
  State& state = *state_;
  if (inputs.size() > 64) refuse("gradients can be had for networks of up to 64 inputs");
  std::vector<std::size_t> asked;
  std::uint64_t mask = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_float(inputs[i].dtype())) continue;
    asked.push_back(i);
    mask |= std::uint64_t{1} << i;
  }
  if (asked.empty()) refuse("no input has a floating-point type, so none has a gradient");
  check_count(gradients.size(), asked.size(), "gradient", "the floating-point inputs are");
  for (std::size_t k = 0; k < asked.size(); ++k) {
    const TensorView& input = inputs[asked[k]];
    check_same_layout(shape_of(gradients[k]), "gradient", shape_of(input), "its input");
    Stage::check_target(gradients[k], "gradient", {nullptr, input.dtype(), {}, shape_of(input)});
  }

  const Arrays outputs = state.forward(inputs, {.input_gradients = mask, .seed = ~state.seed});
  if (!weights.empty()) check_count(weights.size(), outputs.size(), "weight", "the network gives");
  std::vector<Array> slopes(outputs.size());
  std::vector<float> ones;
  for (const Array& output : outputs) {
    if (weights.empty() && std::ssize(ones) < output.count()) ones.resize(output.count(), 1);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!is_float(outputs[i].dtype)) continue;
    const Shape& shape = outputs[i].shape;
    Array given = state.labels[i].take(
        weights.empty() ? TensorView(ones.data(), DType::float32, shape) : weights[i], "weight");
    check_same_layout(given.shape, "weight", shape, "the network's output");
    given.shape = shape;
    slopes[i] = state.labels[i].convert(given, outputs[i].dtype,
                                        state.scaling.outputs.map(i, shape, Scales::Way::multiply));
  }

  const Arrays results = state.parts.network->backward(slopes, {});
  for (std::size_t k = 0; k < asked.size(); ++k) {
    if (gradients[k].count() == 0) continue;
    Array result = results[asked[k]];
    Buffer zeros;
    if (!result.data)
      result = zeros.resize(state.processor, state.dtype(), shape_of(inputs[asked[k]]));
    state.outputs[k].give(result, gradients[k],
                          state.scaling.inputs.map(asked[k], result.shape, Scales::Way::divide));
  }
}

void copy_result(const Array& result, const TensorView& target, const Call& call,
                 Runtime& runtime) {
  const CallScope scope(call);
  Stage::check_target(target, "output", result);
  Stage(runtime, runtime.processor(result.device)).give(result, target);
}

}  // namespace plait::learn
