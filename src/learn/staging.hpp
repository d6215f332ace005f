#pragma once

// Between callers' tensors, which may be strided and lie anywhere, and a network's arrays.

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "learn/runtime.hpp"
#include "plait/learn/setup.hpp"

namespace plait::learn {

Shape shape_of(const TensorView& tensor);

/// Throws unless the two differ only in how neighbouring axes are joined, which moves no element.
void check_same_layout(const Shape& given, std::string_view name, const Shape& expected,
                       std::string_view other);

/// The working memory for one argument. What a call returns is valid until that call is repeated.
class Stage {
 public:
  Stage(Runtime& runtime, Processor& processor) : runtime_(&runtime), processor_(&processor) {}

  /// The tensor itself, or else a copy of it that is contiguous and on the processor's device.
  Array take(const TensorView& tensor, std::string_view name);

  /// Likewise for an array.
  Array move(const Array& array);

  /// `values` itself, if there is nothing to do.
  Array convert(const Array& values, DType dtype, const std::optional<Affine>& map = {});

  /// Throws unless `give` can write `result` there.
  static void check_target(const TensorView& target, std::string_view name, const Array& result);
  void give(const Array& result, const TensorView& target, const std::optional<Affine>& map = {});

  /// The tensor as an array that a network may write to. Its data is null if there is no such.
  static Array in_place(const TensorView& target);

 private:
  void copy(const Array& from, const Array& to);

  Runtime* runtime_;
  Processor* processor_;
  Buffer packed_;
  Buffer moved_;
  Buffer widened_;
  Buffer converted_;
};

/// A stage for each of a list of arguments.
class Stages {
 public:
  Stages(Runtime& runtime, Processor& processor) : runtime_(runtime), processor_(processor) {}

  std::span<Array> take(Tensors tensors, std::string_view name);

  Stage& operator[](std::size_t i) {
    while (stages_.size() <= i) stages_.emplace_back(runtime_, processor_);
    return stages_[i];
  }

 private:
  Runtime& runtime_;
  Processor& processor_;
  std::vector<Stage> stages_;
  std::vector<Array> arrays_;
};

}  // namespace plait::learn
