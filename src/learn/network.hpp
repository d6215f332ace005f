#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "plait/learn/array.hpp"

namespace plait::learn {

/// An array on the host, with whatever keeps it alive.
struct Record {
  Array array;
  std::shared_ptr<const void> owner;
};
using Records = std::map<std::string, Record>;

/// Bytes that travel in a model's file, by name. PyTorch calls them extra files.
using Attachments = std::map<std::string, std::string>;

/// Where a trained tensor lies in the flat array of weights, and in all that are laid out like it.
struct Parameter {
  std::string name;  ///< As in PyTorch's state dict.
  Shape shape;
  Shape strides;  ///< In elements.
  std::int64_t offset = 0;
};

/// A frozen parameter or a buffer. Its memory stays where it is for the network's life.
struct Untrained {
  std::string name;
  Array array;
  /// A training pass may write to it, as it does to BatchNorm's statistics. Such arrays are copied
  /// before every step, so a large constant must not claim this.
  bool changes = false;
};

struct Pass {
  bool training = false;  ///< For dropout and normalisation.
  /// What a `backward` that follows will be asked for. Bit i of the mask stands for input i, which
  /// then has a floating-point type.
  bool weight_gradients = false;
  std::uint64_t input_gradients = 0;
  std::uint64_t seed = 0;  ///< It alone decides the pass's random numbers.
  /// Perhaps an array for each output, where the network may put it to spare the caller a copy.
  Arrays destinations{};
};

/// A function with weights: built-in, TorchScript or exported. Its arrays lie on its device. What a
/// call returns is valid until the next `forward`. Every failure is a `plait::Error`.
class Network {
 public:
  virtual ~Network() = default;

  /// All trained values as one vector of float32 or float64. The optimizer writes to it between
  /// passes. Elements that belong to no parameter are zero.
  [[nodiscard]] virtual const Array& weights() const = 0;

  /// In the order of their offsets. A tensor with two names is listed once.
  [[nodiscard]] virtual const std::vector<Parameter>& parameters() const = 0;
  [[nodiscard]] virtual std::span<const Untrained> untrained() const { return {}; }

  /// Checks the inputs, and converts their floating-point types if it has to. It never writes to
  /// them, and they stay valid until `backward` has returned.
  virtual Arrays forward(Arrays inputs, const Pass& pass) = 0;

  /// Takes a gradient for each output of the last pass, of that output's type and size; null data
  /// means zeros. If the pass asked for them, it overwrites every parameter's elements in
  /// `weight_gradients`, which is laid out like the weights. Returns an array for each input, with
  /// null data unless the pass asked for that gradient.
  virtual Arrays backward(Arrays output_gradients, const Array& weight_gradients) = 0;

  /// For each parameter, whether the last `backward` reached it: PyTorch's optimizers skip one that
  /// has no gradient. Empty means all of them.
  [[nodiscard]] virtual std::span<const std::uint8_t> reached() const { return {}; }

  /// Turns the tensors of a file into those of `parameters` and `untrained`: drops second names,
  /// for one. The caller then checks names and shapes.
  virtual void adapt(Records& /*saved*/) const {}

  /// The bytes of a file that `Runtime::read_model` and `plait.learn.load` open.
  [[nodiscard]] virtual std::string serialize(const Attachments& attachments) const = 0;
};

/// Compares outputs with labels. What a call returns is valid until the next.
class Loss {
 public:
  virtual ~Loss() = default;

  struct Result {
    double value = 0;
    Arrays gradients{};  ///< As `Network::backward` takes them.
  };

  /// The gradients are those of `scale` times the value, and are left out when `scale` is 0.
  virtual Result evaluate(Arrays outputs, Arrays labels, Arrays extra, double scale) = 0;
};

}  // namespace plait::learn
