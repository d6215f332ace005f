#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "learn/export/archive.hpp"

namespace plait::learn {

/// Where a tensor's elements lie in an archive.
struct StoredTensor {
  std::string file;
  DType dtype = DType::float32;
  Shape shape{};
  Shape strides{};  ///< In elements, like the offset.
  std::int64_t offset = 0;
  bool is_trained = false;

  /// Throws unless all of it lies within its file.
  [[nodiscard]] TensorView view(const Archive& archive) const;

  [[nodiscard]] Record read(const Archive& archive) const;
  void write(const Array& values, Archive& archive) const;
};

using StoredTensors = std::map<std::string, StoredTensor>;

/// What `torch.save(module.state_dict())` has written. No code from the file runs.
StoredTensors find_state_dict(const Archive& archive);

Records read_all(const StoredTensors& tensors, const Archive& archive);

}  // namespace plait::learn
