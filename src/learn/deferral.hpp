#pragma once

// A large layer's gradient for a small batch costs less to compute than to write to memory and read
// back. So a built-in network may hand over its two factors, and the optimizer multiplies them a
// cache-sized band at a time. The weights get the same bits either way.

#include <cstdint>
#include <span>

#include "learn/network.hpp"
#include "learn/processor.hpp"

namespace plait::learn {

/// Elements of the flat gradient that were left undefined. They are xᵀ dy, which is surely finite.
struct DeferredGradient {
  std::int64_t offset;
  Matrix x;
  Matrix dy;  ///< Its stride is the weights'.

  [[nodiscard]] std::int64_t end() const { return offset + x.columns * dy.stride; }
};

/// For a network whose gradients only an `Optimizer` reads. Others than built-in ones ignore it.
void allow_deferral(Network& network);

/// Those of the last `backward` that gave weight gradients, in the order of their offsets.
std::span<const DeferredGradient> deferred_gradients(const Network& network);

}  // namespace plait::learn
