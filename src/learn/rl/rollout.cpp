#include "learn/rl/rollout.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "learn/rl/random.hpp"
#include "learn/store/records.hpp"

namespace plait::learn {

void Rollout::check_fits(const BufferSpec& spec, std::int64_t state_size,
                         std::int64_t action_size) {
  const auto each = (state_size + action_size + 5) * sizeof(float) + sizeof(std::int64_t) + 1;
  check_buffer_fits(static_cast<double>(spec.size) * static_cast<double>(each));
}

Rollout::Rollout(const BufferSpec& spec, const Spaces& spaces)
    : environments_(spaces.environments),
      size_(spec.size / environments_ * environments_),
      state_size_(spaces.state.count()) {
  if (size_ == 0) {
    fail(ErrorCode::invalid_argument, "the rollout's size is {}, too small for {} environments",
         spec.size, environments_);
  }
  check_fits(spec, state_size_, spaces.action.count());
  states.reserve((size_ + environments_) * state_size_);
  actions.reserve((size_ + environments_) * spaces.action.count());
}

template <class Self, class Visit>
void Rollout::for_each_list(Self& self, const Visit& visit) {
  visit("states", self.states);
  visit("actions", self.actions);
  visit("rewards", self.rewards);
  visit("endings", self.endings_);
  visit("cut_states", self.cut_states);
  visit("log_p", self.log_p);
  visit("values", self.values);
  visit("advantages", self.advantages);
  visit("returns", self.returns);
}

void Rollout::add(const Experience& step) {
  states.append_range(step.states);
  actions.append_range(step.actions);
  rewards.append_range(step.rewards);
  for (std::int64_t i = 0; i < environments_; ++i) {
    endings_.push_back(std::to_underlying(step.endings[i]));
    if (step.endings[i] == Ending::truncated && std::ssize(endings_) <= size_) {
      cut_states.append_range(step.next_states.subspan(i * state_size_, state_size_));
    }
  }
}

void Rollout::end_episodes() {
  const std::int64_t kept = std::ssize(rewards) - environments_;
  if (kept < 0 || missing_rows() == 0) return;
  if (kept == 0) return clear();
  if (!std::ranges::contains(endings_.begin() + kept, endings_.end(),
                             std::to_underlying(Ending::none)))
    return;

  const std::int64_t first = kept - environments_;
  constexpr auto truncated = std::to_underlying(Ending::truncated);
  const auto earlier =
      std::count(endings_.begin(), endings_.begin() + first, truncated) * state_size_;
  std::vector<float> cuts(cut_states.begin(), cut_states.begin() + earlier);
  Floats known = Floats(cut_states).subspan(earlier);
  for (std::int64_t i = first; i < kept; ++i) {
    if (endings_[i] == truncated) {
      cuts.append_range(known.first(state_size_));
      known = known.subspan(state_size_);
    } else if (endings_[i] == std::to_underlying(Ending::none)) {
      endings_[i] = truncated;
      cuts.append_range(Floats(states).subspan((i + environments_) * state_size_, state_size_));
    }
  }
  cut_states = std::move(cuts);
  states.resize(kept * state_size_);
  actions.resize(actions.size() / rewards.size() * kept);
  rewards.resize(kept);
  endings_.resize(kept);
}

void Rollout::clear() {
  for_each_list(*this, [](const char*, auto& list) { list.clear(); });
  used = 0;
  epoch_ = -1;
}

void Rollout::estimate(std::vector<float> state_values, Floats cut_values, double gamma,
                       double lambda) {
  values = std::move(state_values);
  advantages.assign(size_ + environments_, 0);
  returns.resize(size_);
  auto cut = cut_values.rbegin();
  for (std::int64_t i = size_; i-- > 0;) {
    const std::int64_t next = i + environments_;
    const auto ending = static_cast<Ending>(endings_[i]);
    double future = 0;
    if (ending == Ending::truncated) future = *cut++;
    if (ending == Ending::none) future = values[next] + lambda * advantages[next];
    const double estimate = rewards[i] + gamma * future;
    returns[i] = static_cast<float>(estimate);
    advantages[i] = static_cast<float>(estimate - values[i]);
  }
  values.resize(size_);
  advantages.resize(size_);
}

std::span<const std::int64_t> Rollout::batch(std::int64_t size) {
  if (epoch_ != used / size_) {
    epoch_ = used / size_;
    order_.resize(size_);
    std::ranges::iota(order_, 0);
    Random random(mix(seed, epoch_));
    for (std::int64_t i = size_; i > 1; --i) std::swap(order_[i - 1], order_[random.below(i)]);
  }
  const std::int64_t first = used % size_;
  return std::span(order_).subspan(first, std::min(size, size_ - first));
}

Records Rollout::save() const {
  Records saved{{"counts", record_of<std::int64_t>({size_, used})},
                {"seed", record_of<std::uint64_t>({seed})}};
  for_each_list(
      *this, [&](const char* name, const auto& list) { saved[name] = {Array::of(list), nullptr}; });
  return saved;
}

bool Rollout::load(const Records& saved) {
  const auto counts = values_of<std::int64_t>(saved, "counts", 2);
  if (counts[0] != size_) return false;
  used = counts[1];
  seed = values_of<std::uint64_t>(saved, "seed", 1)[0];
  for_each_list(*this, [&]<class T>(const char* name, std::vector<T>& list) {
    list.assign_range(values_of<T>(saved, name));
  });
  return true;
}

}  // namespace plait::learn
