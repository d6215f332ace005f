#pragma once

#include <cstdint>

namespace plait::learn {

/// A new seed from an old one and a number. All randomness derives from one seed and from counts of
/// steps, so a checkpoint needs no generator's state, and a refused call uses nothing up.
constexpr std::uint64_t mix(std::uint64_t seed, std::uint64_t number) {
  std::uint64_t z = seed + (number + 1) * 0x9E3779B97F4A7C15;  // SplitMix64
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

}  // namespace plait::learn
