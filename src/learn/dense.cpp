#include "learn/dense.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "learn/deferral.hpp"
#include "learn/messages.hpp"
#include "learn/random.hpp"
#include "learn/store/records.hpp"
#include "learn/weights.hpp"

namespace plait::learn {
namespace {

/// Inference takes a large batch in blocks, so that one layer's results are still in the cache when
/// the next reads them. A block has at least the rows that make it worth reading the weights.
constexpr std::int64_t block_bytes = 256 << 10;
constexpr std::int64_t least_block_rows = 384;

/// Deferring a gradient pays for a layer that outgrows the second cache, and a batch that does not.
constexpr std::int64_t least_deferred_bytes = 512 << 10;
constexpr std::int64_t most_deferred_rows = 64;

class DenseNetwork final : public Network {
 public:
  DenseNetwork(const DenseSpec& spec, DType dtype, Runtime& runtime, Processor& processor)
      : spec_(spec), dtype_(dtype), runtime_(runtime), processor_(processor) {
    std::int64_t offset = 0;
    for (const LayerSpec& layer : spec_.layers) {
      const std::int64_t stride = LayerWeights::stride_for(layer.outputs);
      layers_.push_back({.offset = offset, .stride = stride});
      if (layer.inputs > 0) {
        parameters_.push_back(
            {layer.name + ".weight", {layer.outputs, layer.inputs}, {1, stride}, offset});
        offset += layer.inputs * stride;
      }
      parameters_.push_back({bias_name(layer), {layer.outputs}, {1}, offset});
      offset += stride;
      widest_ = std::max(widest_, stride);
      if (offset > std::int64_t{1} << 58) refuse("the network is too large for any memory");
    }
    weights_.resize(processor_, dtype_, {offset});
    outputs_.resize(spec_.outputs.size());
    output_buffers_.resize(spec_.outputs.size());
    input_gradients_.resize(spec_.inputs);
    input_gradient_buffers_.resize(spec_.inputs);
  }

  static std::string bias_name(const LayerSpec& layer) {
    return layer.inputs > 0 ? layer.name + ".bias" : layer.name;
  }

  [[nodiscard]] const Array& weights() const override { return *weights_; }
  [[nodiscard]] const std::vector<Parameter>& parameters() const override { return parameters_; }

  Arrays forward(Arrays inputs, const Pass& pass) override {
    pass_ = pass;
    Shape shape = take_inputs(inputs);
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      shape[shape.size() - 1] = spec_.outputs[i].width;
      outputs_[i] = fits_destination(i, shape)
                        ? Array{pass.destinations[i].data, dtype_, processor_.device(), shape}
                        : output_buffers_[i].resize(processor_, dtype_, shape);
    }
    const bool is_whole = keeps_slopes() || pass.training || x_.rows <= least_block_rows;
    const std::int64_t block =
        is_whole ? x_.rows : threads() * std::max(least_block_rows, block_bytes / bytes(widest_));
    for (std::int64_t first = 0; first < x_.rows; first += block) {
      run_layers(first, std::min(block, x_.rows - first));
    }
    return outputs_;
  }

  Arrays backward(Arrays output_gradients, const Array& weight_gradients) override {
    for (Layer& layer : layers_) layer.dy = {};
    for (std::size_t i = 0; i < outputs_.size(); ++i) take_gradient(i, output_gradients[i]);
    if (pass_.weight_gradients) deferred_.clear();
    Matrix dx;
    for (std::size_t i = layers_.size(); i-- > 0;) {
      const LayerSpec& spec = spec_.layers[i];
      const Layer& layer = layers_[i];
      if (pass_.weight_gradients) {
        Matrix x = input_of(spec, x_);
        LayerWeights gradient = part(weight_gradients, i);
        if (defers(i, x)) {  // Then only the biases are left.
          gradient.data = at(gradient.data, gradient.inputs * gradient.stride);
          gradient.inputs = x.columns = 0;
        }
        processor_.weight_gradient(dtype_, x, layer.dy, gradient);
      }
      if (spec.inputs == 0 || (spec.source < 0 && pass_.input_gradients == 0)) continue;
      Layer* source = spec.source < 0 ? nullptr : &layers_[spec.source];
      Matrix& to = source ? source->dy : dx;
      const bool add = to.data != nullptr;
      if (!add) {
        to = source ? scratch(source->dy_buffer, x_.rows, spec.inputs, source->stride)
                    : scratch(dx_buffer_, x_.rows, spec.inputs, spec.inputs);
      }
      processor_.input_gradient(dtype_, layer.dy, part(*weights_, i),
                                source ? source->gate : Gate(), add, to);
    }
    split_input_gradient(dx);
    return input_gradients_;
  }

  /// Folds in the second bias that TorchFort gives most layers.
  void adapt(Records& saved) const override {
    Processor& host = runtime_.processor({});
    for (const LayerSpec& layer : spec_.layers) {
      const auto extra = saved.find(layer.extra_bias);
      const auto bias = saved.find(bias_name(layer));
      if (extra == saved.end() || bias == saved.end()) continue;
      const Array& addend = extra->second.array;
      Record& sum = bias->second;
      if (addend.shape != sum.array.shape || addend.dtype != sum.array.dtype) continue;
      if (addend.dtype != DType::float32 && addend.dtype != DType::float64) continue;
      sum = to_host(host, sum.array);
      host.combine(1, addend, 1, sum.array);
      saved.erase(extra);
    }
  }

  [[nodiscard]] std::string serialize(const Attachments& attachments) const override {
    return runtime_.write_parameters(read_tensors(processor_, *this), attachments);
  }

  void allow_deferral() { may_defer_ = processor_.device() == Device{}; }
  [[nodiscard]] std::span<const DeferredGradient> deferred() const { return deferred_; }

 private:
  struct Layer {
    std::int64_t offset;
    std::int64_t stride;
    Matrix y{};
    Matrix dy{};  ///< With respect to what goes into the activation.
    Gate gate{};
    Buffer y_buffer{};
    Buffer dy_buffer{};
    Buffer slope_buffer{};
    Buffer deferred_x{};
    Buffer deferred_dy{};
  };

  [[nodiscard]] std::int64_t bytes(std::int64_t elements) const {
    return elements * (dtype_ == DType::float32 ? 4 : 8);
  }
  [[nodiscard]] void* at(void* data, std::int64_t element) const {
    return static_cast<std::byte*>(data) + bytes(element);
  }
  [[nodiscard]] Matrix columns(const Matrix& whole, std::int64_t first, std::int64_t count) const {
    return {at(whole.data, first), whole.rows, count, whole.stride};
  }
  [[nodiscard]] LayerWeights part(const Array& flat, std::size_t i) const {
    return {at(flat.data, layers_[i].offset), spec_.layers[i].inputs, spec_.layers[i].outputs,
            layers_[i].stride};
  }
  [[nodiscard]] bool keeps_slopes() const {
    return pass_.weight_gradients || pass_.input_gradients != 0;
  }
  [[nodiscard]] Matrix input_of(const LayerSpec& layer, const Matrix& x) const {
    return layer.source < 0 ? columns(x, 0, layer.inputs) : layers_[layer.source].y;
  }
  Matrix scratch(Buffer& buffer, std::int64_t rows, std::int64_t width, std::int64_t stride) {
    return {buffer.reserve(processor_, bytes(rows * stride)), rows, width, stride};
  }

  /// Sets `x_`, and returns the shape of an output but for its last extent.
  Shape take_inputs(Arrays inputs) {
    if (std::ssize(inputs) != spec_.inputs) {
      fail(ErrorCode::invalid_argument, "the network takes {} input arrays, but got {}",
           spec_.inputs, inputs.size());
    }
    inputs_ = inputs;
    const std::int64_t width = spec_.layers[0].inputs;
    const Shape& first = inputs[0].shape;
    const bool is_one_sample = first.size() < 2 && (width > 1 || first.empty());
    const bool by_last_axis = !spec_.flatten && !first.empty();
    const std::int64_t rows = by_last_axis ? first.count() / width : is_one_sample ? 1 : first[0];
    bool fits = !by_last_axis || first.back() == width;
    std::int64_t elements = 0;
    for (const Array& input : inputs) {
      elements += input.count();
      if (spec_.inputs > 1 && !is_one_sample)
        fits &= !input.shape.empty() && input.shape[0] == rows;
    }
    if (!fits || elements != rows * width) refuse_inputs(inputs);

    if (spec_.inputs == 1) {
      x_ = {converted(inputs[0]).data, rows, width, width};
    } else {
      x_ = scratch(x_buffer_, rows, width, width);
      for_each_input([&](std::size_t i, std::int64_t start, std::int64_t count) {
        processor_.copy(dtype_, {converted(inputs[i]).data, rows, count, count},
                        columns(x_, start, count));
      });
    }
    return by_last_axis ? first : Shape{rows, width};
  }

  template <class Visit>
  void for_each_input(const Visit& visit) {
    std::int64_t start = 0;
    for (std::size_t i = 0; i < inputs_.size() && x_.rows > 0; ++i) {
      const std::int64_t count = inputs_[i].count() / x_.rows;
      visit(i, start, count);
      start += count;
    }
  }

  [[noreturn]] void refuse_inputs(Arrays inputs) const {
    std::string given = describe(inputs[0].shape);
    for (const Array& other : inputs.subspan(1)) given += " and " + describe(other.shape);
    const std::int64_t width = spec_.layers[0].inputs;
    const Shape& first = inputs[0].shape;
    fail(ErrorCode::invalid_argument,
         "the input has the shape {}, but the network takes {} values for each sample, as in {}, "
         "where the {} index counts the samples",
         given, width, describe({first.size() < 2 ? 1 : first[0], width}),
         current_call().order == IndexOrder::c ? "first" : "last");
  }

  Array converted(const Array& input) {
    if (input.dtype == dtype_) return input;
    processor_.copy(input, converted_.resize(processor_, dtype_, input.shape));
    return *converted_;
  }

  [[nodiscard]] bool fits_destination(std::size_t i, const Shape& shape) const {
    if (pass_.destinations.size() != 1 || outputs_.size() != 1) return false;
    const Array& to = pass_.destinations[i];
    const bool apart =
        to.data >= at(x_.data, x_.rows * x_.stride) || at(to.data, to.count()) <= x_.data;
    return to.dtype == dtype_ && to.device == processor_.device() && to.count() == shape.count() &&
           apart;
  }

  void run_layers(std::int64_t first_row, std::int64_t rows) {
    const Matrix x{at(x_.data, first_row * x_.stride), rows, x_.columns, x_.stride};
    const auto output = [&](std::size_t i) {
      const std::int64_t width = spec_.outputs[i].width;
      return Matrix{at(outputs_[i].data, first_row * width), rows, width, width};
    };
    std::size_t next_output = 0;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const LayerSpec& spec = spec_.layers[i];
      Layer& layer = layers_[i];
      const auto gives_output = [&] {
        return next_output < outputs_.size() &&
               spec_.outputs[next_output].layer == static_cast<int>(i);
      };
      const bool is_output = gives_output() && spec_.outputs[next_output].width == spec.outputs;
      layer.y = is_output ? output(next_output++)
                          : scratch(layer.y_buffer, rows, spec.outputs, layer.stride);
      run_layer(i, input_of(spec, x), is_output);
      for (; gives_output(); ++next_output) {
        const OutputSpec& part = spec_.outputs[next_output];
        processor_.copy(dtype_, columns(layer.y, part.first, part.width), output(next_output));
      }
    }
  }

  void run_layer(std::size_t i, const Matrix& x, bool is_output) {
    const LayerSpec& spec = spec_.layers[i];
    Layer& layer = layers_[i];
    const double dropout = spec.dropout && pass_.training ? spec_.dropout : 0;
    const bool is_plain_relu = spec.activation == Activation::relu && dropout == 0 && !is_output;
    processor_.linear(dtype_, x, part(*weights_, i), is_plain_relu, layer.y);
    if (is_plain_relu) {
      layer.gate = {Gate::Kind::positive, layer.y};
    } else if (spec.activation == Activation::identity && dropout == 0) {
      layer.gate = {};
    } else {
      // An output's slope has the output's own layout.
      const Matrix slope = keeps_slopes()
                               ? scratch(layer.slope_buffer, x.rows, spec.outputs, layer.y.stride)
                               : Matrix();
      processor_.activate(dtype_, spec.activation, {dropout, mix(pass_.seed, i)}, layer.y, slope);
      layer.gate = {Gate::Kind::factor, slope};
    }
  }

  void take_gradient(std::size_t i, const Array& gradient) {
    const OutputSpec& output = spec_.outputs[i];
    Layer& layer = layers_[output.layer];
    const std::int64_t width = spec_.layers[output.layer].outputs;
    const Matrix given{gradient.data, x_.rows, output.width, output.width};
    const bool is_gated = layer.gate.kind != Gate::Kind::open;
    if (output.width == width && gradient.data != nullptr && !is_gated) {
      layer.dy = given;
      return;
    }
    const bool is_first = layer.dy.data == nullptr;
    layer.dy = scratch(layer.dy_buffer, x_.rows, width, width);
    const Array whole{layer.dy.data, dtype_, processor_.device(), {x_.rows * width}};
    if (is_first) processor_.zero(whole);
    if (gradient.data == nullptr) return;
    processor_.copy(dtype_, given, columns(layer.dy, output.first, output.width));
    if (is_gated) processor_.multiply(layer.gate.values.data, whole);
  }

  /// The optimizer's bands are too small to spread over threads.
  bool defers(std::size_t i, const Matrix& x) {
    Layer& layer = layers_[i];
    if (!may_defer_ || x.rows > most_deferred_rows ||
        bytes(x.columns * layer.stride) < least_deferred_bytes || threads() > 1) {
      return false;
    }
    double bound = 1;  // On the square of the gradient's norm.
    const auto keep = [&](const Matrix& factor, Buffer& buffer) {
      const std::int64_t stride = LayerWeights::stride_for(factor.columns);
      const Matrix copy = scratch(buffer, factor.rows, factor.columns, stride);
      processor_.copy(dtype_, factor, copy);
      bound *= processor_.sum_of_squares({copy.data, dtype_, {}, {copy.rows * stride}});
      return copy;
    };
    const DeferredGradient gradient{layer.offset, keep(x, layer.deferred_x),
                                    keep(layer.dy, layer.deferred_dy)};
    const bool is_surely_finite = bound < 1e38;  // Even squared, in float32.
    if (is_surely_finite) deferred_.insert(deferred_.begin(), gradient);
    return is_surely_finite;
  }

  void split_input_gradient(const Matrix& dx) {
    for (Array& gradient : input_gradients_) gradient.data = nullptr;
    if (pass_.input_gradients == 0) return;
    for_each_input([&](std::size_t i, std::int64_t start, std::int64_t count) {
      if ((pass_.input_gradients >> i & 1) == 0) return;
      const Array& to = input_gradients_[i] =
          input_gradient_buffers_[i].resize(processor_, dtype_, inputs_[i].shape);
      processor_.copy(dtype_, columns(dx, start, count), {to.data, dx.rows, count, count});
    });
  }

  DenseSpec spec_;
  DType dtype_;
  Runtime& runtime_;
  Processor& processor_;
  std::vector<Layer> layers_;
  std::vector<Parameter> parameters_;
  std::int64_t widest_ = 1;
  Buffer weights_;
  bool may_defer_ = false;
  std::vector<DeferredGradient> deferred_;

  // The last pass.
  Pass pass_;
  Arrays inputs_;
  Matrix x_;
  Buffer x_buffer_;
  Buffer converted_;
  Buffer dx_buffer_;
  std::vector<Array> outputs_;
  std::vector<Buffer> output_buffers_;
  std::vector<Array> input_gradients_;
  std::vector<Buffer> input_gradient_buffers_;
};

}  // namespace

std::unique_ptr<Network> make_dense(const DenseSpec& spec, DType dtype, Runtime& runtime,
                                    Processor& processor) {
  return std::make_unique<DenseNetwork>(spec, dtype, runtime, processor);
}

void allow_deferral(Network& network) {
  if (auto* dense = dynamic_cast<DenseNetwork*>(&network)) dense->allow_deferral();
}

std::span<const DeferredGradient> deferred_gradients(const Network& network) {
  const auto* dense = dynamic_cast<const DenseNetwork*>(&network);
  return dense ? dense->deferred() : std::span<const DeferredGradient>();
}

Records draw_dense_weights(const DenseSpec& spec, Runtime& runtime) {
  Records tensors;
  for (const LayerSpec& layer : spec.layers) {
    const Array& bias =
        (tensors[DenseNetwork::bias_name(layer)] = new_record(DType::float32, {layer.outputs}))
            .array;
    std::ranges::fill(bias.as<float>(), 0);
    if (layer.inputs == 0) continue;
    const Record& weight = tensors[layer.name + ".weight"] =
        new_record(DType::float32, {layer.outputs, layer.inputs});
    const double bound = 1 / std::sqrt(static_cast<double>(layer.inputs));
    runtime.fill_uniform(weight.array, bound);
    runtime.fill_uniform(bias, bound);
  }
  for (const OutputSpec& output : spec.outputs) {
    const Array& bias = tensors[DenseNetwork::bias_name(spec.layers[output.layer])].array;
    for (float& value : bias.as<float>().subspan(output.first, output.width)) {
      value += static_cast<float>(output.initial);
    }
  }
  return tensors;
}

}  // namespace plait::learn
