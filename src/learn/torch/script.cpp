#include "learn/torch/script.hpp"

#include <caffe2/serialize/in_memory_adapter.h>
#include <torch/csrc/jit/runtime/interpreter.h>
#include <torch/csrc/jit/serialization/import.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "learn/messages.hpp"
#include "learn/torch/script_graph.hpp"
#include "learn/torch/tensors.hpp"

namespace plait::learn {
namespace {

namespace jit = torch::jit;

jit::Module load_module(std::string_view bytes, at::Device device) {
  return jit::load(
      std::make_shared<caffe2::serialize::MemoryReadAdapter>(bytes.data(), bytes.size()), device);
}

std::string save_module(const jit::Module& module, const Attachments& attachments) {
  std::ostringstream stream;
  module.save(stream, {attachments.begin(), attachments.end()});
  return std::move(stream).str();
}

/// Parameters and then buffers. Those that no array can hold, such as sparse ones, stay constants.
std::vector<Member> members_of(const jit::Module& module) {
  std::vector<Member> members;
  for (const auto& [name, value] : module.named_parameters()) {
    members.push_back({name, value, value.requires_grad()});
  }
  for (const auto& [name, value] : module.named_buffers()) members.push_back({name, value});
  std::erase_if(members, [](const Member& member) {
    const at::Tensor& tensor = member.tensor;
    return tensor.layout() != at::kStrided || plait_type(tensor.scalar_type()) == DType::opaque;
  });
  return members;
}

/// Runs on torch's plain interpreter. Its profiling executor would swap the graph for a fused one
/// after a few calls, and a resumed run would then round differently.
class ScriptFunction final : public Function {
 public:
  ScriptFunction(const jit::Module& module, std::string_view bytes, const Archive& archive)
      : origin_(archive.origin),
        bytes_(bytes),
        attachments_(archive.attachments()),
        module_(module),
        members_(members_of(module)),
        graphs_{ScriptGraph(module, false), ScriptGraph(module, true)},
        codes_{jit::Code(graphs_[0].graph(), "forward"), jit::Code(graphs_[1].graph(), "forward")} {
    const auto& arguments = module.get_method("forward").function().getSchema().arguments();
    arguments_.assign(arguments.begin() + 1, arguments.end());
    least_inputs_ = std::ranges::count(arguments_, false, [](const c10::Argument& argument) {
      return argument.default_value().has_value();
    });
    for (Member& member : members_) {
      for (const ScriptGraph& graph : graphs_) {
        member.changes |=
            graph.writes_to(member.tensor) || (graph.writes_to_unknown() && !member.is_trained);
      }
      if (!real_type_ && member.tensor.is_floating_point())
        real_type_ = member.tensor.scalar_type();
    }
    if (!real_type_) real_type_ = graphs_[0].constant_type();
    find_attributes();
  }

  [[nodiscard]] std::vector<Member> members() const override { return members_; }
  [[nodiscard]] Effects effects(bool training) const override {
    return graphs_[training].effects();
  }
  [[nodiscard]] std::optional<Flow> flow(bool training) const override {
    return graphs_[training].flow(members_);
  }

  void check(Arrays inputs, const Pass& /*pass*/) override {
    if (inputs.size() >= least_inputs_ && inputs.size() <= arguments_.size()) return;
    std::string names;
    for (const c10::Argument& argument : arguments_) {
      names += (names.empty() ? "" : ", ") + argument.name();
    }
    refuse(origin_ + " takes " + std::to_string(arguments_.size()) + " arrays (" + names +
           "), but got " + std::to_string(inputs.size()));
  }

  [[nodiscard]] DType input_type(Arrays inputs, std::size_t i) const override {
    const bool is_number = arguments_[i].type()->kind() == c10::TypeKind::FloatType;
    if (!is_float(inputs[i].dtype) || is_number) return inputs[i].dtype;
    if (real_type_) return plait_type(*real_type_);
    return std::ranges::find_if(inputs, is_float, &Array::dtype)->dtype;
  }

  Outcome run(std::vector<at::Tensor> inputs, bool training) override {
    jit::Stack stack;
    stack.emplace_back(module_._ivalue());
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      stack.push_back(i < inputs.size() ? as_argument(std::move(inputs[i]), arguments_[i])
                                        : arguments_[i].default_value().value().deepcopy());
    }
    // For the methods that could not be inlined.
    for (const Attribute& mode : modes_) mode.owner->setSlot(mode.slot, training);
    try {
      jit::InterpreterState(codes_[training]).run(stack);
    } catch (...) {
      take_back_buffers();
      throw;
    }
    return {std::move(stack.at(0)), take_back_buffers()};
  }

  [[nodiscard]] std::string serialize(const Records& members,
                                      const Attachments& attachments) const override {
    // The running module's weights are views of one array, perhaps transposed.
    const jit::Module copy = load_module(bytes_, at::kCPU);
    for (const Member& member : members_of(copy)) {
      member.tensor.set_data(tensor_of(members.at(member.name).array));
    }
    return save_module(copy, merge_attachments(attachments_, attachments));
  }

 private:
  struct Attribute {
    c10::intrusive_ptr<c10::ivalue::Object> owner;
    std::size_t slot;
    at::Tensor tensor{};
  };

  void find_attributes() {
    for (const jit::Module& part : module_.modules()) {
      const auto owner = part._ivalue();
      if (const auto slot = part.type()->findAttributeSlot("training"))
        modes_.push_back({owner, *slot});
      for (std::size_t slot = 0; slot < owner->slots().size(); ++slot) {
        const c10::IValue& value = owner->getSlot(slot);
        const auto is_that = [&](const Member& member) {
          return member.changes && member.tensor.is_same(value.toTensor());
        };
        if (value.isTensor() && std::ranges::any_of(members_, is_that)) {
          buffers_.push_back({owner, slot, value.toTensor()});
        }
      }
    }
  }

  /// Undoes each `self.buffer = value`, which would take the buffer away from its memory.
  std::vector<std::pair<at::Tensor, at::Tensor>> take_back_buffers() {
    std::vector<std::pair<at::Tensor, at::Tensor>> updates;
    for (const auto& [owner, slot, tensor] : buffers_) {
      const c10::IValue value = owner->getSlot(slot);
      if (value.isTensor() && value.toTensor().is_same(tensor)) continue;
      if (value.isTensor()) updates.emplace_back(tensor, value.toTensor());
      owner->setSlot(slot, tensor);
    }
    return updates;
  }

  [[nodiscard]] c10::IValue as_argument(at::Tensor input, const c10::Argument& argument) const {
    const c10::TypePtr& type = argument.type();
    if (c10::TensorType::get()->isSubtypeOf(*type)) return input;
    const c10::TypeKind kind = type->kind();
    if (kind == c10::TypeKind::FloatType) return input.item().toDouble();
    if (kind == c10::TypeKind::IntType && !input.is_floating_point()) return input.item().toLong();
    if (kind == c10::TypeKind::BoolType) return input.item().toBool();
    refuse("the argument '" + argument.name() + "' of " + origin_ + " is of type " +
           type->annotation_str() + ", which its array cannot stand for");
  }

  std::string origin_;
  std::string bytes_;
  Attachments attachments_;
  jit::Module module_;
  std::vector<Member> members_;
  std::array<ScriptGraph, 2> graphs_;
  std::array<jit::Code, 2> codes_;
  std::vector<c10::Argument> arguments_;
  std::size_t least_inputs_ = 0;
  std::optional<at::ScalarType> real_type_;
  std::vector<Attribute> modes_;
  std::vector<Attribute> buffers_;
};

}  // namespace

std::unique_ptr<Function> open_script(std::string_view bytes, const Archive& archive,
                                      at::Device device) {
  const jit::Module module = load_module(bytes, device);
  if (!module.find_method("forward")) {
    refuse(archive.origin + " has weights but no method 'forward'; describe the network in the " +
           "configuration, and give this file to load_model");
  }
  return std::make_unique<ScriptFunction>(module, bytes, archive);
}

std::string write_script_parameters(const Records& tensors, const Attachments& attachments) {
  const auto classes = std::make_shared<jit::CompilationUnit>();
  const auto new_module = [&] { return jit::Module("__torch__.Module", classes, true); };
  const jit::Module top = new_module();
  for (const auto& [name, record] : tensors) {
    jit::Module owner = top;
    std::size_t start = 0;
    for (std::size_t dot = 0; (dot = name.find('.', start)) != std::string::npos; start = dot + 1) {
      const std::string child = name.substr(start, dot - start);
      if (!owner.hasattr(child)) owner.register_module(child, new_module());
      owner = owner.attr(child).toModule();
    }
    const at::Tensor tensor = tensor_of(record.array);
    owner.register_parameter(name.substr(start),
                             tensor.set_requires_grad(tensor.is_floating_point()), false);
  }
  return save_module(top, attachments);
}

Records read_script_tensors(std::string_view bytes) {
  Records tensors;
  for (const Member& member : members_of(load_module(bytes, at::kCPU))) {
    tensors[member.name] = host_record(member.tensor);
  }
  return tensors;
}

}  // namespace plait::learn
