// python/plait/learn/_exported.py follows the same rules.

#include "learn/export/modes.hpp"

#include <algorithm>
#include <array>

namespace plait::learn {
namespace {

using Kind = Program::Argument::Kind;

/// Visits each argument that a module's `training` has decided.
template <class Block, class Visit>
void for_each_flag(Block& block, const Visit& visit) {
  for (auto& node : block.nodes) {
    for (auto& branch : node.branches) for_each_flag(branch, visit);
    if (!node.target.starts_with("torch.ops.aten.")) continue;
    // With no running statistics, a normalisation uses the batch's in either mode.
    const bool has_statistics = std::ranges::any_of(node.arguments, [](const auto& named) {
      return named.first == "running_mean" && named.second.kind == Kind::slot;
    });
    if (node.target.contains("_norm") && !has_statistics) continue;
    for (auto& [name, argument] : node.arguments) {
      const bool is_switch = name == "train" || name == "training" || name == "use_input_stats";
      if (is_switch ? argument.kind == Kind::truth : name == "dropout_p") visit(argument);
    }
  }
}

}  // namespace

bool was_exported_in_training(const Program::Block& body) {
  bool is_on = false;
  for_each_flag(body, [&](const Program::Argument& flag) {
    is_on |= flag.integer != 0 || flag.real.real() != 0;
  });
  return is_on;
}

Program::Block Program::body_for(bool training) const {
  Block block = body;
  // A flag that is off among others that are on belongs to a part that its author has frozen.
  if (training && was_exported_in_training(body)) return block;
  for_each_flag(block, [&](Argument& flag) {
    flag =
        flag.kind == Kind::truth ? Argument{Kind::truth, training ? 1 : 0} : Argument{Kind::real};
  });
  return block;
}

bool may_return_its_operand(std::string_view name) {
  constexpr auto parts = std::to_array<std::string_view>(
      {"dropout", "type_as", "einsum", "atleast_", "broadcast_tensors", "meshgrid", "unsafe_",
       "cartesian_prod", "sum_to_size", "to_dense", "conj_physical", "dequantize"});
  return std::ranges::any_of(parts, [&](std::string_view part) { return name.contains(part); });
}

}  // namespace plait::learn
