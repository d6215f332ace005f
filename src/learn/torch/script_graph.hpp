#pragma once

#include <torch/csrc/jit/api/module.h>

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "learn/torch/function.hpp"

namespace plait::learn {

/// A TorchScript module's `forward` in one mode, with its calls inlined, and what that does.
class ScriptGraph {
 public:
  ScriptGraph(const torch::jit::Module& module, bool training);

  [[nodiscard]] const std::shared_ptr<torch::jit::Graph>& graph() const { return graph_; }
  [[nodiscard]] Effects effects() const { return effects_; }

  [[nodiscard]] bool writes_to(const at::Tensor& member) const {
    return written_.contains(member.unsafeGetTensorImpl());
  }
  /// Whether it writes to a tensor that could not be traced to its origin.
  [[nodiscard]] bool writes_to_unknown() const { return writes_to_unknown_; }

  /// The type of its first real constant. The weights of a frozen module are constants.
  [[nodiscard]] std::optional<at::ScalarType> constant_type() const { return constant_type_; }

  [[nodiscard]] std::optional<Flow> flow(const std::vector<Member>& members) const;

 private:
  /// The module, or what a chain of its attributes holds now.
  [[nodiscard]] std::optional<c10::IValue> attribute(const torch::jit::Value* value) const;

  void inspect(torch::jit::Node* node);
  void note_write(torch::jit::Value* value);

  c10::IValue module_;
  std::shared_ptr<torch::jit::Graph> graph_;
  Effects effects_;
  std::set<const torch::jit::Value*> traced_;
  std::set<const c10::TensorImpl*> written_;
  bool writes_to_unknown_ = false;
  std::optional<at::ScalarType> constant_type_;
};

}  // namespace plait::learn
