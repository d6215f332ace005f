#include "learn/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace plait::learn {

double scheduled_rate(const ScheduleSpec& schedule, double base_rate, std::int64_t update) {
  using Kind = ScheduleSpec::Kind;
  const auto share = [&](std::int64_t updates) {
    return static_cast<double>(updates) / static_cast<double>(schedule.length);
  };
  const double progress = share(std::min(update, schedule.length));
  switch (schedule.kind) {
    case Kind::constant:
      break;
    case Kind::step:
      return base_rate * std::pow(schedule.gamma, update / schedule.length);
    case Kind::multistep: {
      const auto next = std::ranges::upper_bound(schedule.milestones, update);
      return base_rate * std::pow(schedule.gamma, next - schedule.milestones.begin());
    }
    case Kind::polynomial:
      return base_rate * std::pow(1 - progress, schedule.power);
    case Kind::cosine_annealing: {
      const double height = (1 + std::cos(std::numbers::pi * share(update))) / 2;
      return std::lerp(schedule.eta_min, base_rate, height);
    }
    case Kind::linear:
      return base_rate * std::lerp(schedule.start_factor, schedule.end_factor, progress);
  }
  return base_rate;
}

}  // namespace plait::learn
