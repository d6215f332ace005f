#include "learn/rl/bounds.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace plait::learn {
namespace {

float origin_of(float low, float high) { return low > 0 || high < 0 ? low / 2 + high / 2 : 0; }

}  // namespace

void Bounds::fit(std::size_t size) {
  if (size == low_.size() && size > 0) return;
  if (size == 0 || (spec_.low.size() != 1 && spec_.low.size() != size)) {
    fail(ErrorCode::invalid_argument,
         "a_low and a_high have {} values, but the policy gives actions of {} components",
         spec_.low.size(), size);
  }
  low_.assign_range(spec_.low);
  high_.assign_range(spec_.high);
  low_.resize(size, low_.front());
  high_.resize(size, high_.front());
}

template <class Map>
void Bounds::apply(std::span<float> actions, const Map& map) const {
  for (std::size_t first = 0; first < actions.size(); first += size()) {
    for (std::size_t i = 0; i < size(); ++i) {
      actions[first + i] = map(actions[first + i], low_[i], high_[i]);
    }
  }
}

void Bounds::clamp(std::span<float> actions) const {
  apply(actions, [](float value, float low, float high) { return std::clamp(value, low, high); });
}

float Bounds::origin(std::size_t component) const {
  return origin_of(low_[component], high_[component]);
}

void Bounds::subtract_origin(std::span<float> actions) const {
  apply(actions, [](float value, float low, float high) { return value - origin_of(low, high); });
}

void Bounds::from_unit(std::span<float> actions) const {
  apply(actions, [](double unit, double low, double high) {
    return static_cast<float>(std::clamp(low + (unit + 1) / 2 * (high - low), low, high));
  });
}

void Bounds::to_unit(std::span<float> actions) const {
  apply(actions,
        [](float value, float low, float high) { return (value - low) / (high - low) * 2 - 1; });
}

}  // namespace plait::learn
