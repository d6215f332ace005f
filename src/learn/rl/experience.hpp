#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plait/learn/array.hpp"

namespace plait::learn {

using Floats = std::span<const float>;

/// The values are stored in checkpoints.
enum class Ending : std::uint8_t { none, terminated, truncated };

/// One step of every environment, checked and on the host.
struct Experience {
  Floats states;
  Floats actions;
  Floats rewards;
  Floats next_states;  ///< Perhaps empty for PPO.
  std::span<const Ending> endings;
};

/// What the first stored step fixes.
struct Spaces {
  Shape state;
  Shape action;
  std::int64_t environments = 0;  ///< 0 until then.

  bool operator==(const Spaces&) const = default;
};

inline Shape batch_of(std::int64_t rows, const Shape& sample) {
  Shape shape{rows};
  for (const std::int64_t extent : sample) shape.push_back(extent);
  return shape;
}

inline Array batch_of(Floats values, const Shape& sample) {
  return {const_cast<float*>(values.data()),
          DType::float32,
          {},
          batch_of(std::ssize(values) / sample.count(), sample)};
}

/// Throws unless all of them are.
void check_finite(Floats values, const char* what);

/// Throws, with the size, if `bytes` are more than one of this host's ranks can have.
void check_buffer_fits(double bytes);

}  // namespace plait::learn
