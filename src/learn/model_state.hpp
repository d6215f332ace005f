#pragma once

// The inside of a `Model`. model.cpp makes and trains it, model_inference.cpp queries it, and
// model_files.cpp saves and loads it.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "learn/description.hpp"
#include "learn/group.hpp"
#include "learn/messages.hpp"
#include "learn/reporter.hpp"
#include "learn/scaling.hpp"
#include "learn/staging.hpp"
#include "learn/trainer.hpp"
#include "plait/learn/model.hpp"

namespace plait::learn {

struct Model::State {
  /// The caller's tensors, or why it could not name them.
  struct Batch {
    Tensors inputs{};
    Tensors labels{};
    Tensors extra{};
    std::exception_ptr refusal{};
  };

  struct Scaling {
    explicit Scaling(ScalingSpec chosen = {})
        : spec(std::move(chosen)), inputs(spec.inputs, "input"), outputs(spec.outputs, "output") {}

    ScalingSpec spec;
    Scales inputs;
    Scales outputs;
  };

  /// What a load, or a change of type, replaces in one go.
  struct Parts {
    std::shared_ptr<Network> network;
    std::shared_ptr<Trainer> trainer;  ///< Null without an optimizer.
  };

  State(const Source& config, Placement placement, Group ranks, Runtime& torch);

  /// A new trainer, and a new network unless the present one has this type.
  [[nodiscard]] Parts new_parts(DType dtype) const;
  void change_type(DType dtype);
  [[nodiscard]] DType dtype() const { return parts.network->weights().dtype; }
  [[nodiscard]] bool type_is_open() const {
    return spec.network.dense && !spec.network.dense->dtype;
  }
  [[nodiscard]] bool follows_data() const { return steps.train == 0 && type_is_open(); }

  /// The scaling that goes with the weights of a file.
  [[nodiscard]] Scaling scaling_for(const std::optional<Description>& saved,
                                    const std::string& origin) const;
  [[nodiscard]] Trainer& trainer() const;

  double train(const Batch& batch);
  double validate(const Batch& batch);
  /// Runs the loss, and the backward pass too if `gradient` is given.
  Contribution evaluate(const Batch& batch, const Array* gradient);
  Arrays forward(Tensors tensors, const Pass& pass);
  [[nodiscard]] std::string file_bytes(Attachments attachments) const;

  std::string name;
  Group group;
  Runtime& runtime;
  Processor& processor;
  ModelSpec spec;
  std::uint64_t fingerprint = 0;  ///< Of what all ranks must have configured alike.
  Parts parts;
  std::unique_ptr<Loss> loss;
  Scaling scaling;
  std::unique_ptr<Reporter> reporter;

  Steps steps;
  bool has_trained = false;  ///< In this process, which no load changes.
  std::uint64_t seed = 0;
  DType least_type = DType::float32;  ///< The narrowest that holds the weights as they were given.

  Stages inputs{runtime, processor};
  Stages labels{runtime, processor};
  Stages extra{runtime, processor};
  Stages outputs{runtime, processor};
  std::vector<Array> results;
};

bool has_float64(Tensors tensors);

}  // namespace plait::learn
