#include "comm/copy_chooser.hpp"

#include <algorithm>
#include <bit>

#include "comm/tuning.hpp"

namespace plait::comm {
namespace {

/// The share of the time that trials of the slower route may waste.
constexpr float trial_budget = 0.01F;
constexpr float fewest_calls_between_trials = 16;
constexpr float most_calls_between_trials = 256;

/// A copy is often slow by accident and never fast by accident, so a cost rises only this fast.
constexpr float largest_rise = 1.2F;

auto& entry(auto& table, CopyChooser::Use use, std::size_t bytes) {
  const std::size_t doublings = std::bit_width(bytes / tuning::smallest_single_copy / 2);
  return table[use][std::min(doublings, table[use].size() - 1)];
}

}  // namespace

bool CopyChooser::wants_single_copy(Use use, std::size_t bytes) {
  if (bytes < tuning::smallest_single_copy) return false;
  const float staged = entry(costs_, use, bytes).staged.load(std::memory_order_relaxed);
  const float single = entry(costs_, use, bytes).single_copy.load(std::memory_order_relaxed);
  if (staged == 0 || single == 0) return staged != 0;
  const float loss = std::max(staged, single) / std::min(staged, single) - 1;
  std::uint16_t& calls = entry(calls_since_trial_, use, bytes);
  const bool trial =
      static_cast<float>(++calls) >=
      std::clamp(loss / trial_budget, fewest_calls_between_trials, most_calls_between_trials);
  if (trial) calls = 0;
  return (single < staged) != trial;
}

void CopyChooser::record(Use use, std::size_t bytes, bool single_copy, Seconds taken) {
  if (bytes < tuning::smallest_single_copy) return;
  Costs& costs = entry(costs_, use, bytes);
  std::atomic<float>& cost = single_copy ? costs.single_copy : costs.staged;
  const auto now = static_cast<float>(taken.count() / static_cast<double>(bytes));
  const float before = cost.load(std::memory_order_relaxed);
  cost.store(before == 0 ? now : std::min(now, before * largest_rise), std::memory_order_relaxed);
}

}  // namespace plait::comm
