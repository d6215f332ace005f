#pragma once

// What a configuration says, as plain values. docs/configuration.md explains each.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "learn/processor.hpp"

namespace plait::learn {

struct LayerSpec {
  /// Its parameters are `name.weight` and `name.bias`. With no inputs, it is the vector `name`.
  std::string name;
  std::string extra_bias;  ///< What TorchFort calls the second bias that it gives this layer.
  int source = -1;         ///< The layer that feeds it, or -1 for the input.
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  Activation activation = Activation::identity;
  bool dropout = false;
};

/// Some columns of a layer that feeds no other.
struct OutputSpec {
  int layer = 0;
  std::int64_t first = 0;
  std::int64_t width = 0;
  double initial = 0;  ///< Added to their first biases.
};

/// A built-in network: a tree of dense layers, each after its source.
struct DenseSpec {
  int inputs = 1;  ///< Several are flattened and joined.
  bool flatten = true;
  double dropout = 0;
  std::optional<DType> dtype{};  ///< Empty: that of the data.
  std::vector<LayerSpec> layers{};
  std::vector<OutputSpec> outputs{};
};

struct NetworkSpec {
  std::string file;  ///< Empty for a built-in one.
  std::optional<DenseSpec> dense;
};

struct LossSpec {
  enum class Reduction : std::uint8_t { mean, sum, none };
  std::optional<std::string> file;
  Distance distance;
  Reduction reduction = Reduction::mean;
};

struct OptimizerSpec {
  enum class Kind : std::uint8_t { adam, adamw, sgd };
  Kind kind = Kind::adam;
  double learning_rate = 0;
  double weight_decay = 0;
  double beta1 = 0;
  double beta2 = 0;
  double eps = 0;
  bool amsgrad = false;
  double momentum = 0;
  double dampening = 0;
  bool nesterov = false;
  std::int64_t accumulation_steps = 1;
  double max_grad_norm = 0;
};

struct ScheduleSpec {
  enum class Kind : std::uint8_t {
    constant,
    step,
    multistep,
    polynomial,
    cosine_annealing,
    linear
  };
  Kind kind = Kind::constant;
  std::int64_t length = 1;  ///< step_size, total_iters or T_max.
  std::vector<std::int64_t> milestones{};
  double gamma = 0;
  double power = 0;
  double eta_min = 0;
  double start_factor = 0;
  double end_factor = 0;
};

/// The network works in units of (value - mean) / deviation. The two lists are equally long.
struct Scale {
  enum class Channels : std::uint8_t { unstated, first, last };
  std::vector<double> mean;
  std::vector<double> deviation;
  Channels channels = Channels::unstated;

  bool operator==(const Scale&) const = default;
};
inline constexpr auto channels_names = std::to_array<std::string_view>({"auto", "first", "last"});

/// By the position of the tensor. Neither list ends in an empty entry.
struct ScalingSpec {
  std::vector<std::optional<Scale>> inputs;
  std::vector<std::optional<Scale>> outputs;

  [[nodiscard]] bool empty() const { return inputs.empty() && outputs.empty(); }
  bool operator==(const ScalingSpec&) const = default;
};

struct GeneralSpec {
  std::int64_t report_frequency = 0;
  bool log_metrics = false;
  bool verbose = false;
  bool cuda_graphs = false;
};

struct ModelSpec {
  GeneralSpec general;
  NetworkSpec network;
  ScalingSpec scaling;
  std::optional<LossSpec> loss;
  std::optional<OptimizerSpec> optimizer;
  ScheduleSpec schedule;
};

}  // namespace plait::learn
