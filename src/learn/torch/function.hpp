#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "learn/export/chain.hpp"
#include "learn/network.hpp"

namespace plait::learn {

/// A parameter or buffer. The graph holds this very tensor, so `set_data` moves it for both.
struct Member {
  std::string name;
  at::Tensor tensor;
  bool is_trained = false;
  bool changes = false;       ///< The graph writes to it.
  bool is_transient = false;  ///< A state dict leaves it out.
};

/// What a graph does beside computing its results.
struct Effects {
  bool is_random = false;
  bool needs_own_inputs = false;  ///< It writes to one, or keeps one.
  bool keeps_tensors = false;
  bool differentiates = false;
};

struct Outcome {
  c10::IValue results;
  /// Buffers, each with the value that it is to get once no gradient needs its present one.
  std::vector<std::pair<at::Tensor, at::Tensor>> updates{};
};

/// The graph in a file of any kind. Calls are made in a `TorchScope`, except that of `check`.
class Function {
 public:
  virtual ~Function() = default;

  [[nodiscard]] virtual std::vector<Member> members() const = 0;
  [[nodiscard]] virtual Effects effects(bool training) const = 0;

  /// Empty if it is not that simple.
  [[nodiscard]] virtual std::optional<Flow> flow(bool /*training*/) const { return {}; }

  /// Throws if it cannot rightly make this pass.
  virtual void check(Arrays inputs, const Pass& pass) = 0;

  /// The type that it takes this one of the inputs in.
  [[nodiscard]] virtual DType input_type(Arrays inputs, std::size_t i) const = 0;

  virtual Outcome run(std::vector<at::Tensor> inputs, bool training) = 0;

  /// Its file, with these values for its members.
  [[nodiscard]] virtual std::string serialize(const Records& members,
                                              const Attachments& attachments) const = 0;
};

/// For `Flow`: a number or a string as such, and any other constant as unknown.
inline Flow::Operand flow_constant(const c10::IValue& value) {
  if (value.isBool()) return value.toBool() ? 1.0 : 0.0;
  if (value.isInt()) return static_cast<double>(value.toInt());
  if (value.isDouble()) return value.toDouble();
  if (value.isString()) return value.toStringRef();
  return {};
}

}  // namespace plait::learn
