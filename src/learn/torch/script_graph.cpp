#include "learn/torch/script_graph.hpp"

#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/passes/constant_propagation.h>
#include <torch/csrc/jit/passes/dead_code_elimination.h>

#include <algorithm>
#include <map>

#include "learn/export/program.hpp"

namespace plait::learn {
namespace {

namespace jit = torch::jit;
namespace prim = c10::prim;

void list_nodes(jit::Block* block, std::vector<jit::Node*>& nodes) {
  for (jit::Node* node : block->nodes()) {
    nodes.push_back(node);
    for (jit::Block* inner : node->blocks()) list_nodes(inner, nodes);
  }
}

std::vector<jit::Node*> nodes_of(jit::Graph& graph) {
  std::vector<jit::Node*> nodes;
  list_nodes(graph.block(), nodes);
  return nodes;
}

bool names_the_mode(const jit::Node* node, c10::Symbol kind) {
  return node->kind() == kind && node->s(c10::attr::name) == "training";
}

}  // namespace

ScriptGraph::ScriptGraph(const jit::Module& module, bool training)
    : module_(module._ivalue()),
      graph_(
          jit::toGraphFunction(module.get_method("forward").function()).optimized_graph()->copy()) {
  const std::vector<jit::Node*> nodes = nodes_of(*graph_);
  if (std::ranges::none_of(nodes, [](auto* node) { return names_the_mode(node, prim::SetAttr); })) {
    for (jit::Node* node : nodes) {
      if (!names_the_mode(node, prim::GetAttr) || !node->input()->type()->is_module()) continue;
      const jit::WithInsertPoint here(node);
      node->output()->replaceAllUsesWith(graph_->insertConstant(training));
    }
  }
  jit::ConstantPropagationImmutableTypes(graph_);
  jit::EliminateDeadCode(graph_);
  for (jit::Node* node : nodes_of(*graph_)) inspect(node);
  effects_.needs_own_inputs |= writes_to_unknown_ || effects_.keeps_tensors;
}

std::optional<c10::IValue> ScriptGraph::attribute(const jit::Value* value) const {
  if (value == graph_->inputs()[0]) return module_;
  const jit::Node* node = value->node();
  if (node->kind() != prim::GetAttr) return {};
  const auto owner = attribute(node->input());
  if (!owner || !owner->isObject()) return {};
  return owner->toObjectRef().getAttr(node->s(c10::attr::name));
}

void ScriptGraph::inspect(jit::Node* node) {
  const c10::Symbol kind = node->kind();
  const std::string_view name = kind.toQualString();
  if (kind == prim::CallMethod || kind == prim::CallFunction || kind == prim::fork ||
      kind == prim::awaitable) {
    effects_.is_random = effects_.keeps_tensors = writes_to_unknown_ = true;
  } else if (kind == prim::SetAttr && node->input(0)->type()->is_module()) {
    effects_.keeps_tensors = true;
    const auto owner = attribute(node->input(0));
    writes_to_unknown_ |= !owner;
    const c10::IValue old =
        owner ? owner->toObjectRef().getAttr(node->s(c10::attr::name)) : c10::IValue();
    if (old.isTensor()) written_.insert(old.toTensor().unsafeGetTensorImpl());
  } else if (kind == prim::Constant && !constant_type_) {
    const auto value = jit::toIValue(node->output());
    if (value && value->isTensor() && value->toTensor().is_floating_point() &&
        value->toTensor().dim() > 1) {
      constant_type_ = value->toTensor().scalar_type();
    }
  }
  effects_.differentiates |= name == "aten::grad" || name == "aten::backward";

  const c10::FunctionSchema* schema = kind.is_prim() ? nullptr : node->maybeSchema();
  if (schema == nullptr) return;
  effects_.is_random |= !kind.is_aten() || node->isNondeterministic();
  for (std::size_t i = 0; i < std::min(node->inputs().size(), schema->arguments().size()); ++i) {
    const c10::Argument& argument = schema->arguments()[i];
    const bool is_written = argument.alias_info() != nullptr && argument.alias_info()->isWrite();
    if (!is_written && !argument.name().starts_with("running_")) continue;
    const c10::TypeKind type = node->input(i)->type()->kind();
    if (type == c10::TypeKind::ListType || type == c10::TypeKind::DictType) {
      effects_.keeps_tensors |= attribute(node->input(i)).has_value();
      writes_to_unknown_ |= name.contains("_foreach_");
    } else {
      note_write(node->input(i));
    }
  }
}

// Torch's own analysis takes every input and attribute for an alias of every other.
void ScriptGraph::note_write(jit::Value* value) {
  if (!traced_.insert(value).second) return;
  jit::Node* node = value->node();
  const c10::Symbol kind = node->kind();
  if (kind == prim::Constant || kind == prim::Uninitialized) return;
  if (const auto held = attribute(value)) {
    if (held->isTensor()) written_.insert(held->toTensor().unsafeGetTensorImpl());
    writes_to_unknown_ |= !held->isTensor() && !held->isNone();
  } else if (node == graph_->param_node()) {
    effects_.needs_own_inputs = true;
  } else if (kind == prim::If) {
    for (jit::Block* branch : node->blocks()) note_write(branch->outputs()[value->offset()]);
  } else if (kind == prim::Loop) {
    // A loop's operands start with its length and condition, and its body's results with the
    // latter.
    note_write(node->input(value->offset() + 2));
    note_write(node->blocks()[0]->outputs()[value->offset() + 1]);
  } else if (kind == prim::Param && node->owningBlock()->owningNode()->kind() == prim::Loop) {
    note_write(node->owningBlock()->owningNode()->output(value->offset() - 1));
  } else if (kind == prim::unchecked_cast || kind == prim::ListUnpack ||
             kind == c10::Symbol::prim("data")) {
    note_write(node->input(0));
  } else if (const auto* schema = kind.is_aten() ? node->maybeSchema() : nullptr) {
    for (std::size_t i = 0; i < std::min(node->inputs().size(), schema->arguments().size()); ++i) {
      if (schema->arguments()[i].alias_info() ||
          (i == 0 && may_return_its_operand(schema->name()))) {
        note_write(node->input(kind == c10::aten::einsum ? 1 : i));
      }
    }
  } else {
    writes_to_unknown_ = true;
  }
}

std::optional<Flow> ScriptGraph::flow(const std::vector<Member>& members) const {
  Flow flow;
  std::map<const jit::Value*, int> numbers;
  for (const jit::Value* input : graph_->inputs().slice(1)) {
    if (input->type()->kind() != c10::TypeKind::TensorType) return {};
    numbers[input] = flow.inputs++;
  }
  const auto values_in = [&](const jit::Value* value) {
    const c10::Symbol kind = value->node()->kind();
    const bool is_group = kind == prim::ListConstruct || kind == prim::TupleConstruct;
    std::vector<Flow::Value> values;
    for (const jit::Value* item : is_group ? value->node()->inputs() : at::ArrayRef(value)) {
      values.push_back({numbers.contains(item) ? numbers[item] : -1});
    }
    return values;
  };
  const auto operand_of = [&](const jit::Value* value) -> Flow::Operand {
    if (numbers.contains(value)) return Flow::Value{numbers[value]};
    if (value->node()->kind() == prim::ListConstruct) return values_in(value);
    const auto constant = attribute(value).or_else([&] { return jit::toIValue(value); });
    if (!constant) return {};
    for (const Member& member : members) {
      if (constant->isTensor() && member.tensor.is_same(constant->toTensor())) {
        return Flow::Member{member.name};
      }
    }
    return flow_constant(*constant);
  };

  for (const jit::Node* node : graph_->nodes()) {
    const c10::Symbol kind = node->kind();
    if (kind == prim::Constant || kind == prim::GetAttr || kind == prim::ListConstruct ||
        kind == prim::TupleConstruct) {
      continue;
    }
    if (node->outputs().size() != 1) return {};
    Flow::Operation operation{kind.toQualString(), {}, static_cast<int>(numbers.size())};
    for (const jit::Value* input : node->inputs()) operation.operands.push_back(operand_of(input));
    numbers[node->output()] = operation.result;
    flow.operations.push_back(std::move(operation));
  }
  for (const Flow::Value output : values_in(graph_->outputs()[0]))
    flow.outputs.push_back(output.number);
  return flow;
}

}  // namespace plait::learn
