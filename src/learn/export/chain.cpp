#include "learn/export/chain.hpp"

#include <algorithm>
#include <map>
#include <string_view>

namespace plait::learn {
namespace {

using Operand = Flow::Operand;
using Operands = std::span<const Operand>;
using Value = Flow::Value;

/// What follows the tensor among an activation's operands, when they are PyTorch's defaults.
std::vector<Operand> default_settings(Activation activation) {
  switch (activation) {
    case Activation::leaky_relu:
      return {0.01};
    case Activation::elu:
      return {1.0, 1.0, 1.0};
    case Activation::gelu:
      return {std::string("none")};
    case Activation::softplus:
      return {1.0, 20.0};
    default:
      return {};
  }
}

class ChainFinder {
 public:
  ChainFinder(const Flow& flow, const std::vector<Parameter>& parameters)
      : flow_(flow), parameters_(parameters) {
    chain_.spec = {.inputs = flow.inputs, .flatten = false};
    if (flow.inputs == 1) layer_of_[0] = the_input;
    for (const int output : flow.outputs) ++uses_[output];
    for (const Flow::Operation& operation : flow.operations) {
      for (const Operand& operand : operation.operands) {
        if (const auto* value = std::get_if<Value>(&operand)) ++uses_[value->number];
      }
    }
  }

  std::optional<Chain> find() && {
    const bool fits =
        std::ranges::all_of(flow_.operations, [&](const auto& next) { return add(next); }) &&
        std::ranges::all_of(flow_.outputs, [&](int value) { return add_output(value); }) &&
        !flow_.outputs.empty() && chain_.names.size() == parameters_.size();
    return fits ? std::optional(std::move(chain_)) : std::nullopt;
  }

 private:
  static constexpr int the_input = -1;

  bool add(const Flow::Operation& operation) {
    std::string_view name = operation.name;
    if (!name.starts_with("aten::") || operation.operands.empty()) return false;
    if (!uses_.contains(operation.result)) return false;
    name.remove_prefix(6);
    if (name.ends_with('_')) name.remove_suffix(1);
    const Operands settings = Operands(operation.operands).subspan(1);
    if (name == "cat") {
      layer_of_[operation.result] = the_input;
      return add_join(operation.operands[0], settings);
    }
    const auto* value = std::get_if<Value>(operation.operands.data());
    if (value == nullptr || !layer_of_.contains(value->number)) return false;
    const int source = layer_of_[value->number];
    if (name == "linear") {
      layer_of_[operation.result] = static_cast<int>(chain_.spec.layers.size());
      return add_linear(source, settings);
    }
    // The rest become part of their source, so nothing else may want it as it was.
    layer_of_[operation.result] = source;
    if (uses_[value->number] != 1) return false;
    if (source == the_input) {
      if (name != "flatten" || !std::ranges::equal(settings, std::vector<Operand>{1.0, -1.0})) {
        return false;
      }
      return chain_.spec.flatten = true;
    }
    LayerSpec& layer = chain_.spec.layers[source];
    return name == "dropout" ? add_dropout(layer, settings) : add_activation(layer, name, settings);
  }

  bool add_join(const Operand& list, Operands settings) {
    std::vector<Value> inputs(flow_.inputs);
    for (int i = 0; i < flow_.inputs; ++i) inputs[i] = {i};
    chain_.spec.flatten = true;
    return flow_.inputs > 1 && list == Operand(inputs) && settings.size() == 1 &&
           (settings[0] == Operand(1.0) || settings[0] == Operand(-1.0));
  }

  /// Null unless it is a parameter that no other layer has.
  const Shape* claim(const Operand& operand) {
    const auto* member = std::get_if<Flow::Member>(&operand);
    if (member == nullptr || std::ranges::contains(chain_.names, member->name)) return nullptr;
    const auto found = std::ranges::find(parameters_, member->name, &Parameter::name);
    chain_.names.push_back(member->name);
    return found == parameters_.end() ? nullptr : &found->shape;
  }

  bool add_linear(int source, Operands settings) {
    if (settings.size() != 2) return false;
    const Shape* weight = claim(settings[0]);
    const Shape* bias = claim(settings[1]);
    if (!weight || !bias || weight->size() != 2 || weight->count() == 0) return false;
    std::vector<LayerSpec>& layers = chain_.spec.layers;
    layers.push_back({std::to_string(layers.size()), "", source, (*weight)[1], (*weight)[0]});
    return *bias == Shape{(*weight)[0]} &&
           (*weight)[1] == (source == the_input ? layers[0].inputs : layers[source].outputs);
  }

  bool add_dropout(LayerSpec& layer, Operands settings) {
    const auto* probability = settings.size() == 2 ? std::get_if<double>(settings.data()) : nullptr;
    if (probability == nullptr || *probability < 0 || *probability > 1) return false;
    if (*probability == 0 || settings[1] == Operand(0.0)) return true;
    double& shared = chain_.spec.dropout;
    if (layer.dropout || (shared != 0 && shared != *probability)) return false;
    shared = *probability;
    layer.dropout = true;
    return settings[1] == Operand(1.0);
  }

  static bool add_activation(LayerSpec& layer, std::string_view name, Operands settings) {
    const auto* const found = std::ranges::find(activation_names, name);
    if (found == activation_names.end()) return false;
    if (layer.dropout || layer.activation != Activation::identity) return false;
    layer.activation = static_cast<Activation>(found - activation_names.begin());
    return std::ranges::equal(settings, default_settings(layer.activation));
  }

  bool add_output(int value) {
    const auto found = layer_of_.find(value);
    if (found == layer_of_.end() || uses_[value] != 1) return false;
    const int layer = found->second;
    std::vector<OutputSpec>& outputs = chain_.spec.outputs;
    if (layer <= (outputs.empty() ? the_input : outputs.back().layer)) return false;
    outputs.push_back({layer, 0, chain_.spec.layers[layer].outputs});
    return true;
  }

  const Flow& flow_;
  const std::vector<Parameter>& parameters_;
  Chain chain_;
  std::map<int, int> layer_of_;
  std::map<int, int> uses_;
};

}  // namespace

bool Chain::takes(Arrays inputs) const {
  if (std::ssize(inputs) != spec.inputs) return false;
  const Shape& first = inputs[0].shape;
  std::int64_t width = 0;
  for (const Array& input : inputs) {
    const std::size_t rank = input.shape.size();
    if (!is_float(input.dtype) || input.count() == 0 || rank < (spec.flatten ? 2U : 1U))
      return false;
    if (spec.inputs > 1 && (rank != 2 || input.shape[0] != first[0])) return false;
    width += spec.flatten ? input.shape.count(1) : input.shape.back();
  }
  return width == spec.layers[0].inputs;
}

std::optional<Chain> find_chain(const Flow& training, const Flow& inference,
                                const std::vector<Parameter>& parameters) {
  auto chain = ChainFinder(training, parameters).find();
  const auto other = ChainFinder(inference, parameters).find();
  const auto wiring = [](const LayerSpec& layer) {
    return std::pair(layer.source, layer.activation);
  };
  const bool agree = chain && other && other->spec.dropout == 0 && chain->names == other->names &&
                     chain->spec.flatten == other->spec.flatten &&
                     std::ranges::equal(chain->spec.layers, other->spec.layers, {}, wiring, wiring);
  if (!agree) chain.reset();
  return chain;
}

}  // namespace plait::learn
