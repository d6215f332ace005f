#include "learn/torch/network.hpp"

#include <ATen/ops/scalar_tensor.h>
#include <torch/csrc/autograd/autograd.h>

#include <optional>
#include <utility>
#include <vector>

#include "learn/dense.hpp"
#include "learn/export/failure.hpp"
#include "learn/messages.hpp"
#include "learn/torch/members.hpp"
#include "learn/torch/scope.hpp"
#include "learn/torch/tensors.hpp"

namespace plait::learn {
namespace {

class TorchNetwork final : public Network {
 public:
  TorchNetwork(std::unique_ptr<Function> function, const std::string& origin, Role role,
               Runtime& runtime, Processor& processor)
      : origin_(origin),
        role_(role),
        device_(torch_device(processor.device())),
        function_(std::move(function)),
        members_(function_->members(), role == Role::network, origin) {
    const auto training = function_->flow(true);
    const auto inference = function_->flow(false);
    if (training && inference) chain_ = find_chain(*training, *inference, members_.parameters());
    std::vector<Parameter> layout = members_.parameters();
    if (chain_) {
      dense_ = make_dense(chain_->spec, members_.dtype(), runtime, processor);
      layout = dense_->parameters();
      for (std::size_t i = 0; i < layout.size(); ++i) layout[i].name = chain_->names[i];
    }
    weights_ = dense_ ? dense_->weights()
                      : memory_.resize(processor, members_.dtype(), {members_.count()});
    members_.seat(weights_, std::move(layout));
  }

  [[nodiscard]] const Array& weights() const override { return weights_; }
  [[nodiscard]] const std::vector<Parameter>& parameters() const override {
    return members_.parameters();
  }
  [[nodiscard]] std::span<const Untrained> untrained() const override {
    return members_.untrained();
  }
  [[nodiscard]] std::span<const std::uint8_t> reached() const override { return reached_; }

  Arrays forward(Arrays inputs, const Pass& pass) override {
    function_->check(inputs, pass);
    if (pass.weight_gradients && !members_.why_not_trained().empty()) {
      refuse(origin_ + " cannot be trained: " + members_.why_not_trained());
    }
    reached_.clear();
    is_dense_pass_ = chain_ && chain_->takes(inputs);
    if (is_dense_pass_) return dense_->forward(inputs, pass);
    inputs_ = inputs;
    pass_ = pass;
    try {
      run_graph();
    } catch (const std::exception&) {
      refuse_run(origin_, inputs, current_cause());
    }
    return output_arrays_;
  }

  Arrays backward(Arrays output_gradients, const Array& weight_gradients) override {
    if (is_dense_pass_) {
      if (output_gradients.size() > 1) find_reached_layers(output_gradients);
      return dense_->backward(output_gradients, weight_gradients);
    }
    try {
      const TorchScope scope;
      const std::vector<at::Tensor> gradients = differentiate(output_gradients);
      if (pass_.weight_gradients) {
        members_.gather(at::TensorList(gradients).slice(input_leaves_.size()), weight_gradients,
                        reached_);
      }
      keep_input_gradients(gradients);
      update_buffers();
    } catch (const std::exception&) {
      refuse_run("the gradient of " + origin_, inputs_, current_cause());
    }
    return input_gradient_arrays_;
  }

  void adapt(Records& saved) const override {
    with_torch(ErrorCode::internal, "could not load the model", [&] { members_.adapt(saved); });
  }

  [[nodiscard]] std::string serialize(const Attachments& attachments) const override {
    return with_torch(ErrorCode::internal, "could not save the model",
                      [&] { return function_->serialize(members_.values(), attachments); });
  }

 private:
  [[nodiscard]] bool wants_gradient(std::size_t input) const {
    return input < 64 && (pass_.input_gradients >> input & 1) != 0;
  }

  /// Each layer of a chain has two parameters.
  void find_reached_layers(Arrays output_gradients) {
    if (!chain_) return;
    const DenseSpec& spec = chain_->spec;
    reached_.assign(2 * spec.layers.size(), 0);
    for (std::size_t i = 0; i < output_gradients.size(); ++i) {
      if (output_gradients[i].data == nullptr) continue;
      for (std::ptrdiff_t at = spec.outputs[i].layer; at >= 0; at = spec.layers[at].source) {
        reached_[2 * at] = reached_[2 * at + 1] = 1;
      }
    }
  }

  /// A loss keeps a network's float64, though its buffers or its export's examples were float32.
  [[nodiscard]] DType input_type(std::size_t i) const {
    const DType type = function_->input_type(inputs_, i);
    const bool is_wide_loss = role_ == Role::loss && inputs_[0].dtype == DType::float64;
    return is_wide_loss && type == DType::float32 ? DType::float64 : type;
  }

  void run_graph() {
    using Mode = TorchScope::Mode;
    const Effects effects = function_->effects(pass_.training);
    const bool goes_back = pass_.weight_gradients || pass_.input_gradients != 0;
    // A tensor from inference mode could not take part in a later pass's gradient.
    const TorchScope scope(goes_back || effects.differentiates ? Mode::gradients
                           : effects.keeps_tensors             ? Mode::no_gradients
                                                               : Mode::inference);
    outputs_.clear();
    updates_.clear();
    members_.detach_buffers();
    std::optional<SeedScope> seed;
    if (effects.is_random && role_ == Role::network) seed.emplace(device_, pass_.seed);
    const Outcome outcome = function_->run(take_inputs(effects), pass_.training);
    collect(outcome.results);
    for (const auto& [buffer, value] : outcome.updates) {
      TORCH_CHECK(value.sizes() == buffer.sizes(), "it gives a buffer of shape ", buffer.sizes(),
                  " a value of shape ", value.sizes());
      updates_.emplace_back(buffer, value.detach().clone());
    }

    output_arrays_.clear();
    for (at::Tensor& output : outputs_) {
      // It may be a view of a buffer that is about to change.
      output = packed(updates_.empty() ? output : output.clone());
      output_arrays_.push_back(array_of(output));
    }
    if (!goes_back) update_buffers();
  }

  std::vector<at::Tensor> take_inputs(const Effects& effects) {
    input_leaves_.clear();
    std::vector<at::Tensor> tensors;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      at::Tensor tensor = tensor_of(inputs_[i]);
      if (wants_gradient(i)) input_leaves_.push_back(tensor.set_requires_grad(true));
      const DType type = input_type(i);
      if (type != inputs_[i].dtype || effects.needs_own_inputs) {
        tensor = tensor.to(torch_type(type), /*non_blocking=*/false, /*copy=*/true);
      }
      tensors.push_back(std::move(tensor));
    }
    return tensors;
  }

  /// Takes the tensors and numbers out of tuples, lists and dicts.
  void collect(const c10::IValue& value) {
    if (value.isTensor()) {
      const at::Tensor& tensor = value.toTensor();
      if (!tensor.defined()) return;
      outputs_.push_back(tensor.device() == device_ ? tensor : tensor.to(device_));
    } else if (value.isTuple()) {
      for (const c10::IValue& item : value.toTupleRef().elements()) collect(item);
    } else if (value.isList()) {
      for (const c10::IValue& item : value.toListRef()) collect(item);
    } else if (value.isGenericDict()) {
      for (const auto& entry : value.toGenericDict()) collect(entry.value());
    } else if (!value.isNone()) {
      TORCH_CHECK(value.isScalar(), "it returns a ", value.tagKind(), ", and no tensor");
      const at::Scalar number = value.toScalar();
      outputs_.push_back(
          at::scalar_tensor(number, at::TensorOptions(device_).dtype(number.type())));
    }
  }

  /// The gradients of the inputs that were asked for, and then those of the parameters.
  std::vector<at::Tensor> differentiate(Arrays output_gradients) {
    std::vector<at::Tensor> roots;
    std::vector<at::Tensor> slopes;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (output_gradients[i].data == nullptr || !outputs_[i].requires_grad()) continue;
      Array slope = output_arrays_[i];
      slope.data = output_gradients[i].data;
      roots.push_back(outputs_[i]);
      slopes.push_back(tensor_of(slope));
    }
    TORCH_CHECK(!roots.empty() || !pass_.weight_gradients,
                "no output that the loss uses depends on a trained parameter");
    std::vector<at::Tensor> leaves = input_leaves_;
    if (pass_.weight_gradients) leaves.append_range(members_.leaves());
    if (roots.empty() || leaves.empty()) return std::vector<at::Tensor>(leaves.size());
    return torch::autograd::grad(roots, leaves, slopes, /*retain_graph=*/false,
                                 /*create_graph=*/false, /*allow_unused=*/true);
  }

  void keep_input_gradients(const std::vector<at::Tensor>& gradients) {
    input_gradients_.clear();
    input_gradient_arrays_.assign(inputs_.size(), {});
    for (std::size_t i = 0, next = 0; i < inputs_.size(); ++i) {
      if (!wants_gradient(i)) continue;
      if (const at::Tensor& gradient = gradients[next++]; gradient.defined()) {
        input_gradient_arrays_[i] = array_of(input_gradients_.emplace_back(packed(gradient)));
      }
    }
  }

  void update_buffers() {
    for (const auto& [buffer, value] : std::exchange(updates_, {})) buffer.copy_(value);
  }

  std::string origin_;
  Role role_;
  at::Device device_;
  std::unique_ptr<Function> function_;
  Members members_;
  /// Where the graph is a chain of dense layers, the built-in network runs it and holds its
  /// weights.
  std::optional<Chain> chain_;
  std::unique_ptr<Network> dense_;
  Buffer memory_;
  Array weights_;

  // The last pass.
  bool is_dense_pass_ = false;
  Pass pass_;
  Arrays inputs_;
  std::vector<at::Tensor> input_leaves_;
  std::vector<at::Tensor> outputs_;
  std::vector<Array> output_arrays_;
  std::vector<std::pair<at::Tensor, at::Tensor>> updates_;
  std::vector<at::Tensor> input_gradients_;
  std::vector<Array> input_gradient_arrays_;
  std::vector<std::uint8_t> reached_;
};

}  // namespace

std::unique_ptr<Network> make_network(std::unique_ptr<Function> function, const std::string& origin,
                                      Role role, Runtime& runtime, Processor& processor) {
  return std::make_unique<TorchNetwork>(std::move(function), origin, role, runtime, processor);
}

}  // namespace plait::learn
