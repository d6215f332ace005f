#pragma once

#include <cstdint>
#include <span>

#include "learn/cpu/sampling.hpp"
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

  void fill_normal(std::span<float> values) {
    cpu::draw_normals(seed_, drawn_, values);
    drawn_ += (values.size() + 1) / 2;
  }

 private:
  std::uint64_t seed_;
  std::uint64_t drawn_ = 0;
};

}  // namespace plait::learn
