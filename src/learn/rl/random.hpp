#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>

#include "learn/random.hpp"

namespace plait::learn {

/// The numbers that follow from a seed. They are the same with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(seed) {}

  std::uint64_t bits() { return mix(seed_, drawn_++); }
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

  std::int64_t below(std::int64_t count) {
    __extension__ using Wide = unsigned __int128;
    return static_cast<std::int64_t>(Wide{bits()} * static_cast<std::uint64_t>(count) >> 64);
  }

  /// By Box and Muller's method.
  void fill_normal(std::span<float> values) {
    for (std::size_t i = 0; i < values.size(); i += 2) {
      const std::uint64_t word = bits();
      const float height = (static_cast<float>(static_cast<std::uint32_t>(word)) + 1) * 0x1p-32F;
      const float turn = static_cast<float>(word >> 40) * 0x1p-24F;
      const float radius = std::sqrt(-2 * std::log(height));
      const float angle = 2 * std::numbers::pi_v<float> * turn;
      const float sine = std::sin(angle);
      values[i] = radius * std::cos(angle);
      if (i + 1 < values.size()) values[i + 1] = radius * sine;
    }
  }

 private:
  std::uint64_t seed_;
  std::uint64_t drawn_ = 0;
};

}  // namespace plait::learn
