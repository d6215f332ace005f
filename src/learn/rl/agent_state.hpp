#pragma once

// The inside of an `Agent`. agent.cpp checks the arguments of its calls, and agent_files.cpp saves
// and loads it.

#include <array>
#include <memory>
#include <vector>

#include "learn/rl/algorithm.hpp"

namespace plait::learn {

struct Agent::State : Context {
  State(const Source& config, std::string own_name, Group ranks, Device device, Runtime& torch);

  /// As float32 on the host. Each argument of a call has a `place` of its own.
  Array take(std::size_t place, const TensorView& tensor, const char* what);
  Floats take_values(std::size_t place, const TensorView& tensor, const char* what);
  /// One state or a batch, as a normalised batch.
  Array take_states(const TensorView& tensor, bool& is_single);
  void take_endings(const Transitions& step, std::int64_t environments);
  [[nodiscard]] Spaces spaces_of(const Shape& state, const Shape& action, bool many) const;
  /// Throws unless `normalizer` has seen only states of this shape, or none.
  static void check_width(const Normalizer& normalizer, const Shape& state);
  const Array& finish(const Shape& shape, const char* what);
  void give(const TensorView& target, const char* what);

  /// The network of a name such as `policy/fc0.weight`, and the rest of that name.
  [[nodiscard]] std::pair<Member*, std::string> locate(const std::string& name) const;
  [[nodiscard]] std::filesystem::path main_file(const std::filesystem::path& folder) const;

  std::string name;
  std::uint64_t fingerprint = 0;  ///< Of what all ranks must have configured alike.
  std::unique_ptr<Algorithm> algorithm;
  std::int64_t explorations = 0;
  std::int64_t failed_steps = 0;  ///< They move the draws on, or a bad batch would come for ever.

  Stages stages{runtime, runtime.processor({})};
  std::array<std::vector<float>, 5> narrowed;  ///< For each place, float64 as float32.
  std::vector<Ending> endings;
  std::vector<float> normal_states;
  std::vector<float> actions;
  std::vector<float> numbers;  ///< The result of the last call.
  Array result;
};

}  // namespace plait::learn
