#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "learn/processor.hpp"
#include "learn/rl/random.hpp"

namespace plait::learn {

/// Numbers of 0 or more, in a tree of their sums. A node is always recomputed from its children, so
/// no rounding adds up, and the same numbers give the same tree however they came about.
class Priorities {
 public:
  Priorities(Processor& host, std::int64_t count);

  static double bytes_for(double count) { return count * (sizeof(float) + 12.0 / (fan - 1)); }

  [[nodiscard]] std::span<float> values() const { return values_; }

  /// After values were changed. Ascending places share the work on their common nodes.
  void refresh(std::span<const std::int64_t> places);
  void refresh_first(std::int64_t count);

  /// The least value above 0.
  [[nodiscard]] float least() const { return levels_.back().least[0]; }

  /// One place from each of so many equal shares of the sum, in ascending order.
  void draw(Random& random, std::span<std::int64_t> places);

 private:
  static constexpr std::int64_t fan = 8;  // A node's sums fill a cache line.

  struct Level {
    double* sums;
    float* least;
  };

  void refresh_node(std::size_t level, std::int64_t node);

  std::vector<std::shared_ptr<void>> memory_;
  std::span<float> values_;
  std::vector<Level> levels_;  ///< From the values' parents up to the root.
  std::vector<double> targets_;
};

}  // namespace plait::learn
