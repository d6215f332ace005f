#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "learn/network.hpp"
#include "learn/processor.hpp"

namespace plait::learn {

struct SavedModel {
  Records tensors;  ///< Parameters and buffers, by their names in PyTorch's state dict.
  Attachments attachments;
};

struct OpenedNetwork {
  std::unique_ptr<Network> network;
  Attachments attachments;
};

/// The names of the attachments that Plait writes and reads. docs/formats/model.md has their form.
inline constexpr const char* description_attachment = "plait.json";
inline constexpr const char* state_attachment = "plait.state";

/// All that the learner needs of libtorch, so that the rest compiles without it. There is one for
/// the process, and any thread may call. Every failure is a `plait::Error`.
class Runtime {
 public:
  virtual ~Runtime() = default;

  /// Throws `unavailable` for a device that is not there.
  virtual Processor& processor(Device device) = 0;

  /// A TorchScript file, an exported program or an AOTInductor package, whatever its name.
  virtual OpenedNetwork open_network(const std::filesystem::path& file, Device device) = 0;
  virtual std::unique_ptr<Loss> open_loss(const std::filesystem::path& file, Device device) = 0;

  /// A libtorch archive of these parameters, as `Network::serialize` gives for a built-in network.
  virtual std::string write_parameters(const Records& tensors, const Attachments& attachments) = 0;

  /// Reads what any `serialize` has written, what TorchFort saves, and a state dict saved by
  /// `torch.save`. `origin` is for messages.
  virtual SavedModel read_model(std::string_view bytes, const std::string& origin) = 0;

  /// These use torch's global generator, so a seed gives the first weights that it does in PyTorch.
  virtual void set_seed(std::uint64_t seed) = 0;
  virtual std::uint64_t draw_seed() = 0;
  /// Both take a float32 array on the host; the second a matrix, as `torch.nn.init.orthogonal_`.
  virtual void fill_uniform(const Array& values, double bound) = 0;
  virtual void fill_orthogonal(const Array& values, double gain) = 0;

  virtual void set_cuda_seed(std::uint64_t seed) = 0;
  virtual void set_cudnn_benchmark(bool enabled) = 0;
  virtual void set_cuda_allow_tf32(bool enabled) = 0;
};

}  // namespace plait::learn
