#include "learn/torch/interpreter.hpp"

#include <ATen/ScalarOps.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "learn/torch/tensors.hpp"
#include "plait/core/error.hpp"

namespace plait::learn {
namespace {

using ArgumentKind = Program::Argument::Kind;

c10::TypePtr without_optional(const c10::TypePtr& type) {
  return type->kind() == c10::TypeKind::OptionalType ? type->containedType(0) : type;
}

/// Python lets a number stand for a tensor, and an integer for a real number or a list of equal
/// ones.
c10::IValue fit(c10::IValue value, const c10::TypePtr& type) {
  if (value.isTensor() || !value.isScalar()) return value;
  switch (without_optional(type)->kind()) {
    case c10::TypeKind::TensorType:
      return at::native::wrapped_scalar_tensor(value.toScalar());
    case c10::TypeKind::FloatType:
      return value.toScalar().toDouble();
    case c10::TypeKind::IntType:
      return value.toScalar().toLong();
    case c10::TypeKind::BoolType:
      return value.toScalar().toBool();
    default:
      return value;
  }
}

Number number_of(const c10::IValue& value) {
  if (value.isBool()) return value.toBool();
  if (value.isInt()) return value.toInt();
  return value.toScalar().toDouble();
}

void store(c10::IValue value, const Program::Argument& place, Interpreter::Frame& frame) {
  if (place.kind == ArgumentKind::slot) {
    frame[place.integer] = std::move(value);
  } else if (place.kind == ArgumentKind::list) {
    const auto items = value.toListRef();
    TORCH_CHECK(items.size() == place.items.size(), "an operator gives ", items.size(),
                " tensors, but gave ", place.items.size(), " when it was exported");
    for (std::size_t i = 0; i < items.size(); ++i) store(items[i], place.items[i], frame);
  }
}

void list_places(const std::vector<Program::Argument>& places, std::vector<int>& slots) {
  for (const Program::Argument& place : places) {
    if (place.kind == ArgumentKind::slot) slots.push_back(static_cast<int>(place.integer));
    list_places(place.items, slots);
  }
}

}  // namespace

Interpreter::Interpreter(const Program& program, bool training, at::Device device,
                         const std::string& origin)
    : device_(device), origin_(origin), views_of_(program.slots) {
  for (const Program::Member& member : program.members) views_of_[member.slot] = {member.slot};
  for (const int input : program.inputs) views_of_[input] = {input};
  body_ = prepare(program.body_for(training));
  find_last_uses(program);
}

Interpreter::Block Interpreter::prepare(const Program::Block& block) {
  Block prepared;
  for (const Program::Node& node : block.nodes) prepared.steps.push_back(prepare(node));
  for (const Program::Argument& result : block.results) {
    prepared.results.push_back(prepare(result, c10::AnyType::get()));
  }
  return prepared;
}

Interpreter::Step Interpreter::prepare(const Program::Node& node) {
  Step step{.arithmetic = find_arithmetic(node.target),
            .results = node.results,
            .has_gradient = node.has_gradient};
  for (const Program::Block& branch : node.branches) step.branches.push_back(prepare(branch));
  if (step.arithmetic || !step.branches.empty()) {
    for (const auto& [name, argument] : node.arguments) {
      step.operands.push_back(prepare(argument, c10::AnyType::get()));
    }
    TORCH_CHECK(!step.arithmetic || step.operands.size() == step.arithmetic->operands, node.target,
                " has the wrong number of operands");
    return step;
  }

  step.aten = find_operator(node.target);
  std::map<std::string, Program::Argument> given(node.arguments.begin(), node.arguments.end());
  for (const c10::Argument& wanted : step.aten->schema().arguments()) {
    const auto found = given.extract(wanted.name());
    TORCH_CHECK(found || wanted.default_value(), node.target, " lacks its argument ",
                wanted.name());
    if (!found) {
      step.operands.push_back({wanted.type(), *wanted.default_value()});
      continue;
    }
    Program::Argument argument = found.mapped();
    const bool wants_list = without_optional(wanted.type())->kind() == c10::TypeKind::ListType;
    if (wants_list && argument.kind != ArgumentKind::list && argument.kind != ArgumentKind::none) {
      argument = {.kind = ArgumentKind::list,
                  .items = std::vector<Program::Argument>(wanted.N().value_or(1), argument)};
    }
    step.operands.push_back(prepare(argument, wanted.type()));
  }
  TORCH_CHECK(given.empty(), "this torch's ", node.target, " has no argument ",
              given.begin()->first);
  note_effects(step);
  return step;
}

Interpreter::Operand Interpreter::prepare(const Program::Argument& argument,
                                          const c10::TypePtr& type) const {
  constexpr std::array formats{at::MemoryFormat::Contiguous, at::MemoryFormat::ChannelsLast,
                               at::MemoryFormat::ChannelsLast3d, at::MemoryFormat::Preserve};
  const auto constant = [&](c10::IValue value) {
    return Operand{type, fit(std::move(value), type)};
  };
  switch (argument.kind) {
    case ArgumentKind::none:
      return {type};
    case ArgumentKind::slot:
      return {.type = type, .slot = static_cast<int>(argument.integer)};
    case ArgumentKind::integer:
      return constant(argument.integer);
    case ArgumentKind::truth:
      return constant(argument.integer != 0);
    case ArgumentKind::real:
      return constant(argument.real.real());
    case ArgumentKind::complex:
      return constant(c10::complex<double>(argument.real));
    case ArgumentKind::text:
      return constant(argument.text);
    case ArgumentKind::dtype:
      return constant(torch_type(static_cast<DType>(argument.integer)));
    case ArgumentKind::device:
      return constant(device_);
    case ArgumentKind::strided_layout:
      return constant(at::kStrided);
    case ArgumentKind::memory_format:
      return constant(formats.at(argument.integer - 1));
    case ArgumentKind::list:
      break;
  }
  const c10::TypePtr plain = without_optional(type);
  Operand list{plain->kind() == c10::TypeKind::ListType ? plain->containedType(0) : plain};
  for (const Program::Argument& item : argument.items)
    list.items.push_back(prepare(item, list.type));
  if (list.items.empty()) return {type, c10::impl::GenericList(list.type)};
  std::vector<int> slots;
  list_slots(list, slots);
  return slots.empty() ? Operand{type, value_of(list, {})} : list;
}

/// From a name such as `torch.ops.aten.add.Tensor`.
c10::OperatorHandle Interpreter::find_operator(const std::string& target) const {
  constexpr std::string_view prefix = "torch.ops.";
  const std::size_t first_dot = target.find('.', prefix.size());
  const std::size_t last_dot = target.rfind('.');
  if (target.starts_with(prefix) && first_dot < last_dot) {
    const std::string name = target.substr(prefix.size(), first_dot - prefix.size()) +
                             "::" + target.substr(first_dot + 1, last_dot - first_dot - 1);
    const std::string overload = target.ends_with(".default") ? "" : target.substr(last_dot + 1);
    if (const auto found = c10::Dispatcher::singleton().findSchema({name, overload})) return *found;
  }
  throw Error(ErrorCode::unavailable,
              origin_ + " uses the operator " + target +
                  ", which this process's libtorch lacks; link the library that defines it, or " +
                  "write that part with torch's own operators");
}

void Interpreter::note_effects(const Step& step) {
  const c10::FunctionSchema& schema = step.aten->schema();
  const auto is_off = [&](const char* flag) {
    const auto index = schema.argumentIndexWithName(flag);
    return index && flow_constant(step.operands[*index].constant) == Flow::Operand(0.0);
  };
  is_random_ |= !schema.name().starts_with("aten::") ||
                (step.aten->hasTag(at::Tag::nondeterministic_seeded) && !is_off("train") &&
                 !is_off("dropout_p"));
  const bool tracks_statistics =
      !is_off("training") && !is_off("use_input_stats") && !schema.name().contains("no_training");
  std::vector<int> results;
  list_places(step.results, results);
  for (std::size_t i = 0; i < step.operands.size(); ++i) {
    const c10::Argument& argument = schema.arguments()[i];
    const c10::AliasInfo* alias = argument.alias_info();
    std::vector<int> slots;
    list_slots(step.operands[i], slots);
    for (const int slot : slots) {
      if ((alias && alias->isWrite()) ||
          (tracks_statistics && argument.name().starts_with("running_"))) {
        written_.insert_range(views_of_[slot]);
      }
      if (!alias && !may_return_its_operand(schema.name())) continue;
      for (const int result : results) views_of_[result].insert_range(views_of_[slot]);
    }
  }
}

/// Values are let go as early as Python would, so that a pass needs no more memory.
void Interpreter::find_last_uses(const Program& program) {
  std::vector<int> slots;
  for (const Operand& result : body_.results) list_slots(result, slots);
  for (const auto& [buffer, value] : program.updates) slots.push_back(value);
  std::set<int> needed(slots.begin(), slots.end());
  for (Step& step : std::views::reverse(body_.steps)) {
    slots.clear();
    list_slots(step, slots);
    for (const int slot : slots) {
      if (needed.insert(slot).second) step.last_uses.push_back(slot);
    }
  }
}

void Interpreter::list_slots(const Operand& operand, std::vector<int>& slots) {
  if (operand.slot >= 0) slots.push_back(operand.slot);
  for (const Operand& item : operand.items) list_slots(item, slots);
}

void Interpreter::list_slots(const Step& step, std::vector<int>& slots) {
  for (const Operand& operand : step.operands) list_slots(operand, slots);
  list_places(step.results, slots);
  for (const Block& branch : step.branches) {
    for (const Step& inner : branch.steps) list_slots(inner, slots);
    for (const Operand& result : branch.results) list_slots(result, slots);
  }
}

c10::IValue Interpreter::value_of(const Operand& operand, const Frame& frame) {
  if (operand.slot >= 0) return fit(frame[operand.slot], operand.type);
  if (operand.items.empty()) return operand.constant;
  c10::impl::GenericList list(operand.type);
  list.reserve(operand.items.size());
  for (const Operand& item : operand.items) list.push_back(value_of(item, frame));
  return list;
}

c10::IValue Interpreter::run(Frame& frame) const {
  std::vector<c10::IValue> stack;
  run(body_, frame, stack);
  return c10::ivalue::Tuple::create(std::move(stack));
}

void Interpreter::run(const Block& block, Frame& frame, std::vector<c10::IValue>& stack) {
  for (const Step& step : block.steps) {
    if (step.has_gradient) {
      run(step, frame, stack);
    } else {
      const c10::NoGradGuard guard;
      run(step, frame, stack);
    }
    stack.clear();
    for (const int slot : step.last_uses) frame[slot] = {};
  }
  for (const Operand& result : block.results) stack.push_back(value_of(result, frame));
}

void Interpreter::run(const Step& step, Frame& frame, std::vector<c10::IValue>& stack) {
  for (const Operand& operand : step.operands) stack.push_back(value_of(operand, frame));
  if (step.aten) {
    step.aten->callBoxed(stack);
  } else if (step.arithmetic) {
    std::array<Number, 3> numbers;
    std::ranges::transform(stack, numbers.begin(), number_of);
    const Number result = step.arithmetic->apply(std::span(numbers).first(stack.size()));
    stack.assign(1, std::visit([](auto value) { return c10::IValue(value); }, result));
  } else {
    const bool holds = stack[0].isTensor() ? stack[0].toTensor().is_nonzero() : stack[0].toBool();
    stack.clear();
    run(step.branches[holds ? 0 : 1], frame, stack);
  }
  // The file lists a branch's several results as one list.
  const bool is_listed = !step.aten && step.results.size() == 1 && !step.results[0].items.empty();
  const std::vector<Program::Argument>& places = is_listed ? step.results[0].items : step.results;
  for (std::size_t i = 0; i < std::min(places.size(), stack.size()); ++i) {
    store(std::move(stack[i]), places[i], frame);
  }
}

std::optional<Flow> Interpreter::flow(const Program& program) const {
  if (!program.updates.empty()) return {};
  Flow flow;
  std::map<int, Flow::Operand> known;
  for (const int input : program.inputs) known[input] = Flow::Value{flow.inputs++};
  for (const Program::Member& member : program.members)
    known[member.slot] = Flow::Member{member.name};
  const auto number = [&](const Operand& operand) {
    const auto* value = std::get_if<Flow::Value>(&known[operand.slot]);
    return value ? value->number : -1;
  };
  for (const Step& step : body_.steps) {
    if (!step.aten || !step.has_gradient || step.results.size() != 1) return {};
    const int result = flow.inputs + static_cast<int>(flow.operations.size());
    Flow::Operation& operation = flow.operations.emplace_back();
    operation.name = step.aten->schema().name();
    for (const Operand& operand : step.operands) {
      std::vector<Flow::Value> list;
      list.reserve(operand.items.size());
      for (const Operand& item : operand.items) list.push_back({number(item)});
      operation.operands.push_back(operand.slot >= 0 ? known[operand.slot]
                                   : list.empty()    ? flow_constant(operand.constant)
                                                     : list);
    }
    operation.result = result;
    if (step.results[0].kind != ArgumentKind::slot) return {};
    known[static_cast<int>(step.results[0].integer)] = Flow::Value{result};
  }
  for (const Operand& result : body_.results) flow.outputs.push_back(number(result));
  return flow;
}

}  // namespace plait::learn
