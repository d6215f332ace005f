#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "plait/comm/communicator.hpp"
#include "plait/learn/array.hpp"

namespace plait::learn {

class Runtime;

}  // namespace plait::learn

/// What the learner needs of libtorch. Defined in libplait_torch.
extern "C" plait::learn::Runtime* plait_torch_runtime();

namespace plait::learn {

/// A YAML configuration.
struct Source {
  std::string text;
  std::string origin = "the configuration";  ///< What messages call it.

  static Source file(const std::filesystem::path& path);
};

/// Gives the configuration. It runs after the ranks have met, so all of them hear of its failure.
using ReadSource = std::function<Source()>;

/// Where a model or an agent runs.
struct Placement {
  std::string name = "model";  ///< For messages and the log.
  /// With a group, creation and training are collective. The learner splits off its own copy.
  std::optional<Communicator> group{};
  Device device{};
};

/// How the caller writes shapes. Tensors are always described slowest axis first.
enum class IndexOrder : std::uint8_t { c, fortran };

struct Call {
  IndexOrder order = IndexOrder::c;  ///< Only changes messages.
  void* cuda_stream = nullptr;
};

using Tensors = std::span<const TensorView>;

/// Copies what a call has returned, from any device to any other.
void copy_result(const Array& result, const TensorView& target, const Call& call = {},
                 Runtime& runtime = *plait_torch_runtime());

/// Checks a configuration of any kind, and returns it as YAML with every default filled in.
std::string resolve(const Source& config);

/// The threads that one call may use. By default that is PLAIT_THREADS, else OMP_NUM_THREADS, else
/// this rank's share of the cores.
int threads();

/// 0 restores the default.
void set_threads(int count);

/// Fixes the first weights and the random numbers of all that is created afterwards.
void set_seed(std::uint64_t seed, Runtime& runtime = *plait_torch_runtime());

}  // namespace plait::learn
