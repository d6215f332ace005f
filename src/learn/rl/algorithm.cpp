#include "learn/rl/algorithm.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "learn/messages.hpp"
#include "learn/store/records.hpp"
#include "learn/weights.hpp"

namespace plait::learn {

Shape sample_shape(const Shape& batch) {
  return batch.size() < 2 ? Shape{1} : Shape(std::span(batch).subspan(1));
}

void try_spaces(Algorithm& algorithm, const Spaces& spaces) {
  constexpr std::int64_t rows = 2;
  const std::vector<float> zeros(rows * spaces.state.count());
  const Array states = batch_of(zeros, spaces.state);
  std::vector<float> actions;
  std::vector<float> values;
  check_same_layout(spaces.action, "action", algorithm.act(states, nullptr, actions),
                    "the policy's");
  algorithm.evaluate(states, batch_of(actions, spaces.action), values);
}

void start_within_bounds(Member& policy, const ActorSpec& spec) {
  if (!policy.dense() || spec.kind != ActorSpec::Kind::clamped) return;
  const OutputSpec& output = policy.dense()->outputs[0];
  const LayerSpec& layer = policy.dense()->layers[output.layer];
  if (layer.activation != Activation::identity) return;
  Bounds bounds(spec);
  bounds.fit(output.width);
  const std::string name = layer.name + ".bias";
  const Record bias = new_record(DType::float32, {layer.outputs});
  policy.processor().copy(read_tensors(policy.processor(), policy.network()).at(name).array,
                          bias.array);
  for (std::size_t i = 0; i < bounds.size(); ++i)
    bias.array.as<float>()[output.first + i] += bounds.origin(i);
  policy.write({{name, bias}});
}

std::pair<std::int64_t, std::int64_t> least_sizes(const AgentSpec& spec) {
  const bool is_discrete = spec.actor.kind == ActorSpec::Kind::categorical;
  if (const auto& policy = spec.policy.dense) {
    return {policy->layers[0].inputs, is_discrete ? 1 : policy->outputs[0].width};
  }
  return {1, std::max<std::int64_t>(std::ssize(spec.actor.low), 1)};
}

Floats values_in(const Array& output, const Member& member) {
  if (output.shape.count(1) != 1) {
    fail(ErrorCode::invalid_argument,
         "the network '{}' gives values of the shape {}, but must give one for each sample",
         member.name(), describe(output.shape));
  }
  return output.as<const float>();
}

void sum_rows(Floats values, std::span<float> sums) {
  const std::size_t width = sums.empty() ? 0 : values.size() / sums.size();
  for (std::size_t row = 0; row < sums.size(); ++row)
    sums[row] = std::ranges::fold_left(values.subspan(row * width, width), 0.0F, std::plus());
}

void check_gaussian(Arrays outputs) {
  check_same_layout(outputs[1].shape, "policy's log sigma", outputs[0].shape, "its mean");
}

}  // namespace plait::learn
