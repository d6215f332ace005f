#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "learn/runtime.hpp"
#include "learn/torch/function.hpp"

namespace plait::learn {

/// A function's parameters and buffers, as `Network` shows them.
class Members {
 public:
  /// Without `trains`, all count as frozen.
  Members(std::vector<Member> members, bool trains, std::string origin);

  /// The type of the flat array of weights.
  [[nodiscard]] DType dtype() const { return dtype_; }
  /// Its length, in the layout that `parameters` has at first.
  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }
  [[nodiscard]] const std::vector<Untrained>& untrained() const { return untrained_; }

  /// Empty if the parameters can be trained.
  [[nodiscard]] const std::string& why_not_trained() const { return why_not_trained_; }

  /// Moves the parameters into `flat`. The layout is that of `parameters`, or another with its
  /// names.
  void seat(const Array& flat, std::vector<Parameter> layout);

  /// The tensors that gradients are taken for.
  [[nodiscard]] const std::vector<at::Tensor>& leaves() const { return leaves_; }

  /// Writes the leaves' gradients, of which some may be undefined, to an array like the weights.
  void gather(at::TensorList gradients, const Array& flat, std::vector<std::uint8_t>& reached);

  /// Cuts the changing buffers loose from the last pass's graph.
  void detach_buffers();

  void adapt(Records& saved) const;

  /// On the host, under every name.
  [[nodiscard]] Records values() const;

 private:
  void find_ties();
  void choose_type();
  void add(std::size_t i);

  std::string origin_;
  std::vector<Member> members_;
  std::vector<std::size_t> first_of_;  ///< For each, the first member that is the same tensor.
  DType dtype_ = DType::float32;
  std::int64_t count_ = 0;
  std::string why_not_trained_;
  std::vector<Parameter> parameters_;
  std::vector<Untrained> untrained_;
  std::vector<at::Tensor> leaves_;
  std::vector<std::size_t> parameter_of_leaf_;
  const void* gradient_memory_ = nullptr;
  std::vector<at::Tensor> gradient_views_;
};

}  // namespace plait::learn
