#pragma once

// The transcendental functions that a batch of actions needs, a vector at a time.

#include <cstdint>
#include <span>

namespace plait::learn::cpu {

/// By Box and Muller's method. Values 2i and 2i + 1 follow from `mix(seed, first + i)`.
void draw_normals(std::uint64_t seed, std::uint64_t first, std::span<float> values);

/// Each value becomes its exponential. None may be above 88.
void exponentiate(std::span<float> values);

/// Each value u becomes tanh(u), and log(1 - tanh(u)²) is taken from its `log_p`.
void squash(std::span<float> values, std::span<float> log_p);

}  // namespace plait::learn::cpu
