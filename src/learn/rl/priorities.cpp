#include "learn/rl/priorities.hpp"

#include <algorithm>
#include <bit>

#include "core/region.hpp"

namespace plait::learn {
namespace {

/// As unsigned numbers, floats keep their order; less one, 0 comes last.
float least_above_zero(std::span<const float> values) {
  std::uint32_t least = UINT32_MAX;
  for (const float value : values) least = std::min(least, std::bit_cast<std::uint32_t>(value) - 1);
  return std::bit_cast<float>(least + 1);
}

/// The child that holds `target`, which becomes relative to it. Rounding never gives an empty one.
template <class T, std::size_t fan>
std::int64_t descend(std::span<const T, fan> children, double& target) {
  std::array<double, fan + 1> starts{};
  std::int64_t child = 0;
  for (std::size_t i = 0; i < fan; ++i) {
    starts[i + 1] = starts[i] + children[i];
    child += starts[i + 1] <= target ? 1 : 0;
  }
  while (child > 0 && (child == fan || children[child] == 0)) --child;
  target -= starts[child];
  return child;
}

}  // namespace

Priorities::Priorities(Processor& host, std::int64_t count) {
  const auto zeros = [&]<class T>(T, std::int64_t size) {
    return static_cast<T*>(
        memory_.emplace_back(host.allocate(round_up(size, fan) * sizeof(T))).get());
  };
  values_ = {zeros(float{}, count), static_cast<std::size_t>(count)};
  do {
    count = static_cast<std::int64_t>(divide_up(count, fan));
    levels_.push_back({zeros(double{}, count), zeros(float{}, count)});
  } while (count > 1);
}

void Priorities::refresh_node(std::size_t level, std::int64_t node) {
  const auto total = [](const auto* c) {
    static_assert(fan == 8);
    return ((double{c[0]} + c[1]) + (double{c[2]} + c[3])) +
           ((double{c[4]} + c[5]) + (double{c[6]} + c[7]));
  };
  const float* least = (level == 0 ? values_.data() : levels_[level - 1].least) + node * fan;
  levels_[level].sums[node] =
      level == 0 ? total(least) : total(levels_[level - 1].sums + node * fan);
  levels_[level].least[node] = least_above_zero({least, fan});
}

void Priorities::refresh(std::span<const std::int64_t> places) {
  constexpr int bits = std::countr_zero(std::uint64_t{fan});
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    std::int64_t last = -1;
    for (const std::int64_t place : places) {
      const std::int64_t node = place >> (bits * (level + 1));
      if (node != last) refresh_node(level, node);
      last = node;
    }
  }
}

void Priorities::refresh_first(std::int64_t count) {
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    count = static_cast<std::int64_t>(divide_up(count, fan));
    for (std::int64_t node = 0; node < count; ++node) refresh_node(level, node);
  }
}

void Priorities::draw(Random& random, std::span<std::int64_t> places) {
  const double share = levels_.back().sums[0] / static_cast<double>(places.size());
  targets_.resize(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    targets_[i] = (static_cast<double>(i) + random.uniform()) * share;
    places[i] = 0;
  }
  // A level at a time for all draws, so that their cache misses overlap.
  const auto step = [&]<class T>(const T* children) {
    for (const std::int64_t place : places) __builtin_prefetch(children + place * fan);
    for (std::size_t i = 0; i < places.size(); ++i) {
      const std::int64_t first = places[i] * fan;
      places[i] = first + descend(std::span<const T, fan>(children + first, fan), targets_[i]);
    }
  };
  for (std::size_t level = levels_.size() - 1; level-- > 0;) step(levels_[level].sums);
  step(values_.data());
}

}  // namespace plait::learn
