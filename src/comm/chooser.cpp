#include "comm/chooser.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "comm/tuning.hpp"

namespace plait::comm {
namespace {

/// The share of the time that trials of a slower way may waste.
constexpr float trial_budget = 0.01F;
constexpr float shortest_gap = 32;
constexpr float longest_gap = 256;

/// A gap is at most this share of the calls so far, and two. Trials thus begin at the ninth call.
constexpr float gap_growth = 0.75F;

/// A smaller call finds the buffers of another way cold, so a trial takes two.
constexpr std::size_t smallest_always_warm = 4 * mib;

/// A call is often slow by accident and never fast by accident, so a cost rises only this fast.
constexpr float largest_rise = 1.25F;

/// Senders have a cache miss after each change of a cost.
constexpr float smallest_change = 0.08F;

auto& entry(auto& table, Chooser::Use use, std::size_t bytes) {
  const std::size_t doublings = std::bit_width(bytes / tuning::smallest_choice / 2);
  return table[use][std::min(doublings, table[use].size() - 1)];
}

}  // namespace

Way Chooser::choose(Use use, std::size_t bytes, bool allows_single_copy) {
  if (bytes < tuning::smallest_choice) return Way::cached;
  Trials& trials = entry(trials_, use, bytes);
  if (trials.calls_left != 0) {
    --trials.calls_left;
    return trials.way;
  }
  const int ways = allows_single_copy ? 3 : 2;
  std::array<float, 3> costs{};
  // For a new size, what was best for the last one.
  int best = last_best_[use] < ways ? last_best_[use] : 0;
  for (int way = 0; way < ways; ++way) {
    costs[way] = entry(costs_, use, bytes)[way].load(std::memory_order_relaxed);
  }
  for (int way = 0; way < ways; ++way) {
    if (costs[way] != 0 && (costs[best] == 0 || costs[way] < costs[best])) best = way;
  }
  last_best_[use] = best;

  const int trial_calls = bytes < smallest_always_warm ? 2 : 1;
  trials.calls = std::min<float>(trials.calls + 1, longest_gap / gap_growth);
  trials.calls_since[best] = 0;
  for (int way = 0; way < ways; ++way) {
    const float loss = costs[best] == 0 ? 0 : costs[way] / costs[best] - 1;
    const float affordable =
        std::max(static_cast<float>(trial_calls) * loss / trial_budget, shortest_gap);
    if (way == best ||
        ++trials.calls_since[way] <= std::min(affordable, gap_growth * trials.calls + 2))
      continue;
    trials.calls_since[way] = 0;
    trials.calls_left = trial_calls - 1;
    return trials.way = static_cast<Way>(way);
  }
  return static_cast<Way>(best);
}

void Chooser::record(Use use, std::size_t bytes, Way way, Seconds taken) {
  if (bytes < tuning::smallest_choice) return;
  std::atomic<float>& cost = entry(costs_, use, bytes)[static_cast<std::size_t>(way)];
  const auto now = static_cast<float>(taken.count() / static_cast<double>(bytes));
  const float before = cost.load(std::memory_order_relaxed);
  if (std::abs(now - before) < before * smallest_change) return;
  cost.store(before == 0 ? now : std::min(now, before * largest_rise), std::memory_order_relaxed);
}

}  // namespace plait::comm
