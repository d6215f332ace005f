#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/learn/array.hpp"
#include "plait/learn/setup.hpp"

namespace plait::learn {

/// How many calls have succeeded.
struct Steps {
  std::int64_t train = 0;
  std::int64_t inference = 0;
};

/// A network with its loss and optimizer. One thread may use it at a time. A call that throws
/// leaves it as it was. Tensors may be strided; those that are not, and have the network's type and
/// device, are used in place.
class Model {
 public:
  explicit Model(const ReadSource& config, Placement placement = {},
                 Runtime& runtime = *plait_torch_runtime());
  explicit Model(const std::filesystem::path& config, Placement placement = {},
                 Runtime& runtime = *plait_torch_runtime())
      : Model([&] { return Source::file(config); }, std::move(placement), runtime) {}
  Model(Model&&) noexcept;
  Model& operator=(Model&&) noexcept;
  ~Model();

  /// One training step. Returns the loss over all ranks' batches. Collective: when it throws on one
  /// rank, it throws on all.
  double train(Tensors inputs, Tensors labels, Tensors extra = {}, const Call& call = {});
  double train(const TensorView& input, const TensorView& label, const Call& call = {}) {
    return train(Tensors(&input, 1), Tensors(&label, 1), {}, call);
  }

  /// The same loss in evaluation mode, with no training. Collective too.
  double validate(Tensors inputs, Tensors labels, Tensors extra = {}, const Call& call = {});
  double validate(const TensorView& input, const TensorView& label, const Call& call = {}) {
    return validate(Tensors(&input, 1), Tensors(&label, 1), {}, call);
  }

  /// In place of `train` or `validate` on a rank that could not even describe its batch: tells the
  /// other ranks, then throws `reason`.
  [[noreturn]] void refuse_train(const std::exception_ptr& reason);
  [[noreturn]] void refuse_validate(const std::exception_ptr& reason);

  /// Each output needs only the right number of elements.
  void infer(Tensors inputs, Tensors outputs, const Call& call = {});
  void infer(const TensorView& input, const TensorView& output, const Call& call = {}) {
    infer(Tensors(&input, 1), Tensors(&output, 1), call);
  }

  /// Inference into the model's own memory, which the next call reuses. Floating-point results are
  /// float64 if an input is, and else float32.
  Arrays predict(Tensors inputs, const Call& call = {});

  /// The gradient of the sum of `weights` times outputs, in evaluation mode. No weights means ones.
  /// `gradients` has one tensor for each input of a floating-point type.
  void input_gradients(Tensors inputs, Tensors weights, Tensors gradients, const Call& call = {});

  /// The rate of the next update.
  [[nodiscard]] double learning_rate() const;

  /// A schedule goes on from this rate. Every rank must set the same.
  void set_learning_rate(double rate);

  /// Parameters and buffers by name, with their shapes and types; `data` is null.
  [[nodiscard]] std::vector<std::pair<std::string, Array>> weights() const;
  void read_weights(const std::string& name, const TensorView& values, const Call& call = {}) const;
  void write_weights(std::span<const std::pair<std::string, TensorView>> named,
                     const Call& call = {});
  void write_weights(const std::string& name, const TensorView& values, const Call& call = {}) {
    write_weights(std::array{std::pair(name, values)}, call);
  }

  /// None of these is collective, and none harms an earlier file when it fails or is killed.
  void save_model(const std::filesystem::path& file) const;
  void load_model(const std::filesystem::path& file);
  void save_checkpoint(const std::filesystem::path& folder) const;
  Steps load_checkpoint(const std::filesystem::path& folder);

  [[nodiscard]] Steps steps() const;

  /// Adds a value to the log of metrics, if the configuration keeps one and this is rank 0.
  void log(std::string_view metric, std::int64_t step, double value);

  /// Draws the model's random numbers anew, as after `set_seed`.
  void reseed();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::learn
