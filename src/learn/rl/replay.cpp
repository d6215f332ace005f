#include "learn/rl/replay.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "learn/store/records.hpp"

namespace plait::learn {
namespace {

void prefetch(const float* values, std::int64_t count) {
  constexpr std::int64_t line = 16;
  for (std::int64_t i = 0; i < std::min(count + line - 1, 8 * line); i += line) {
    __builtin_prefetch(values + std::min(i, count - 1));
  }
}

}  // namespace

void Replay::check_fits(const BufferSpec& spec, std::int64_t state_size, std::int64_t action_size) {
  const auto slots = static_cast<double>(spec.size);
  const auto each = (2 * state_size + action_size + 1) * sizeof(float) + sizeof(Mark);
  check_buffer_fits(slots * static_cast<double>(each) +
                    (spec.priorities ? Priorities::bytes_for(slots) : 0));
}

Replay::Replay(const AgentSpec& spec, const Spaces& spaces, Processor& host)
    : returns_(spec.returns),
      priority_spec_(spec.buffer.priorities),
      environments_(spaces.environments),
      rows_(spec.buffer.size / environments_),
      least_rows_(spec.buffer.min_size / environments_),
      state_size_(spaces.state.count()),
      action_size_(spaces.action.count()),
      record_size_(2 * state_size_ + action_size_),
      open_(environments_) {
  if (rows_ < returns_.steps) {
    fail(ErrorCode::invalid_argument, "max_size is {}, too small for {} steps of {} environments",
         spec.buffer.size, returns_.steps, environments_);
  }
  check_fits(spec.buffer, state_size_, action_size_);
  const std::int64_t slots = rows_ * environments_;
  const auto zeros = [&](std::size_t each) {
    return memory_.emplace_back(host.allocate(slots * each)).get();
  };
  records_ = static_cast<float*>(zeros(record_size_ * sizeof(float)));
  rewards_ = static_cast<float*>(zeros(sizeof(float)));
  marks_ = static_cast<Mark*>(zeros(sizeof(Mark)));
  if (priority_spec_) priorities_.emplace(host, slots);
}

void Replay::add(const Experience& step) {
  const std::int64_t first = first_slot(written_);
  for (std::int64_t i = 0; i < environments_; ++i) {
    const std::int64_t slot = first + i;
    float* to = std::copy_n(&step.states[i * state_size_], state_size_, record(slot));
    to = std::copy_n(&step.actions[i * action_size_], action_size_, to);
    std::copy_n(&step.next_states[i * state_size_], state_size_, to);
    rewards_[slot] = step.rewards[i];
    windows_ -= marks_[slot].starts_window ? 1 : 0;
    marks_[slot] = {step.endings[i], false};
  }
  close_windows(written_++);
  if (!priorities_) return;
  std::ranges::fill(priorities_->values().subspan(first, environments_), 0);
  for (const std::int64_t slot : changed_) priorities_->values()[slot] = highest_priority_;
  for (std::int64_t i = 0; i < environments_; ++i) changed_.push_back(first + i);
  priorities_->refresh(changed_);
}

void Replay::end_episodes() {
  if (written_ == 0) return;
  for (std::int64_t i = 0; i < environments_; ++i) {
    Ending& ending = marks_[first_slot(written_ - 1) + i].ending;
    if (ending == Ending::none) ending = Ending::truncated;
    --open_[i];  // The row is about to be counted again.
  }
  close_windows(written_ - 1);
  if (!priorities_) return;
  for (const std::int64_t slot : changed_) priorities_->values()[slot] = highest_priority_;
  priorities_->refresh(changed_);
}

void Replay::close_windows(std::int64_t row) {
  changed_.clear();
  const Mark* marks = marks_ + first_slot(row);
  for (std::int64_t i = 0; i < environments_; ++i) {
    std::int64_t& open = ++open_[i];
    const bool ends = marks[i].ending != Ending::none;
    for (; open == returns_.steps || (open > 0 && ends && returns_.keeps_short); --open) {
      const std::int64_t slot = first_slot(row + 1 - open) + i;
      marks_[slot].starts_window = true;
      changed_.push_back(slot);
    }
    if (ends) open = 0;
  }
  windows_ += std::ssize(changed_);
}

void Replay::check_ready() const {
  if (filled() < least_rows_) {
    fail(ErrorCode::invalid_argument,
         "the replay buffer holds {} transitions, and training needs {}; ask is_ready first",
         filled() * environments_, least_rows_ * environments_);
  }
  if (windows_ == 0) {
    fail(ErrorCode::invalid_argument,
         "no episode in the replay buffer has {} steps; store more, lower nstep, or choose a "
         "reduction that ends in _no_skip",
         returns_.steps);
  }
}

std::int64_t Replay::follow_window(ReplayBatch& batch, std::size_t i) const {
  std::int64_t slot = batch.slots[i];
  double sum = 0;
  double discounts = 0;
  double discount = 1;
  std::int64_t length = 0;
  for (;;) {
    sum += discount * rewards_[slot];
    discounts += discount;
    discount *= returns_.gamma;
    if (++length == returns_.steps || marks_[slot].ending != Ending::none) break;
    slot += environments_;
    if (slot >= rows_ * environments_) slot -= rows_ * environments_;
  }
  if (returns_.reduction == ReturnSpec::Reduction::mean) sum /= static_cast<double>(length);
  if (returns_.reduction == ReturnSpec::Reduction::weighted_mean) sum /= discounts;
  batch.rewards[i] = static_cast<float>(sum);
  batch.discounts[i] = marks_[slot].ending == Ending::terminated ? 0 : static_cast<float>(discount);
  return slot;
}

void Replay::draw(Random& random, std::int64_t size, std::int64_t number, ReplayBatch& batch) {
  batch.slots.resize(size);
  batch.states.resize(size * state_size_);
  batch.next_states.resize(size * state_size_);
  batch.actions.resize(size * action_size_);
  batch.rewards.resize(size);
  batch.discounts.resize(size);
  batch.weights.assign(size, 1);
  if (priorities_ && priority_spec_) {
    priorities_->draw(random, batch.slots);
    const auto [alpha, beta0, beta_max, steps] = *priority_spec_;
    const double progress =
        number >= steps ? 1 : static_cast<double>(number) / static_cast<double>(steps);
    const auto beta = static_cast<float>(std::lerp(beta0, beta_max, progress));
    for (std::int64_t i = 0; i < size; ++i) {
      batch.weights[i] =
          std::pow(priorities_->least() / priorities_->values()[batch.slots[i]], beta);
    }
  } else {
    const std::int64_t slots = filled() * environments_;
    for (std::int64_t& slot : batch.slots) {
      do slot = random.below(slots);
      while (!marks_[slot].starts_window);
    }
  }

  // In three rounds, so that the cache misses of each overlap.
  for (const std::int64_t slot : batch.slots) {
    prefetch(record(slot), state_size_ + action_size_);
    __builtin_prefetch(rewards_ + slot);
    __builtin_prefetch(marks_ + slot);
  }
  changed_.resize(size);
  const auto next_state = [&](std::int64_t slot) {
    return record(slot) + state_size_ + action_size_;
  };
  for (std::int64_t i = 0; i < size; ++i) {
    changed_[i] = follow_window(batch, i);
    prefetch(next_state(changed_[i]), state_size_);
  }
  for (std::int64_t i = 0; i < size; ++i) {
    const float* from = record(batch.slots[i]);
    std::copy_n(from, state_size_, &batch.states[i * state_size_]);
    std::copy_n(from + state_size_, action_size_, &batch.actions[i * action_size_]);
    std::copy_n(next_state(changed_[i]), state_size_, &batch.next_states[i * state_size_]);
  }
}

void Replay::set_errors(const ReplayBatch& batch, Floats errors) {
  if (!priorities_ || !priority_spec_) return;
  const auto alpha = static_cast<float>(priority_spec_->alpha);
  for (std::size_t i = 0; i < errors.size(); ++i) {
    const float priority = std::pow(std::abs(errors[i]) + 1e-6F, alpha);
    priorities_->values()[batch.slots[i]] = priority;
    highest_priority_ = std::max(highest_priority_, priority);
  }
  priorities_->refresh(batch.slots);
}

Records Replay::save() const {
  const std::int64_t slots = filled() * environments_;
  std::vector<std::uint8_t> endings(slots);
  std::transform(marks_, marks_ + slots, endings.begin(),
                 [](Mark mark) { return std::to_underlying(mark.ending); });
  Records saved{{"rows", record_of<std::int64_t>({written_, rows_})},
                {"records", {Array::of(records_, slots * record_size_), nullptr}},
                {"rewards", {Array::of(rewards_, slots), nullptr}},
                {"endings", record_of(std::move(endings))}};
  if (priorities_) {
    saved["priorities"] = {Array::of(priorities_->values().data(), slots), nullptr};
    saved["highest_priority"] = record_of<float>({highest_priority_});
  }
  return saved;
}

void Replay::load(const Records& saved) {
  const auto counts = values_of<std::int64_t>(saved, "rows", 2);
  const std::int64_t written = counts[0];
  const std::int64_t rows = counts[1];
  const std::int64_t slots = std::min(written, rows) * environments_;
  const auto records = values_of<float>(saved, "records", slots * record_size_);
  const auto rewards = values_of<float>(saved, "rewards", slots);
  const auto endings = values_of<std::uint8_t>(saved, "endings", slots);
  Floats priorities;
  if (priorities_ && saved.contains("priorities")) {
    priorities = values_of<float>(saved, "priorities", slots);
    highest_priority_ = values_of<float>(saved, "highest_priority", 1)[0];
  }

  // In a ring of the same size every row keeps its place, so that the same draws give the same.
  const std::int64_t oldest = written - std::min({written, rows, rows_});
  written_ = rows == rows_ ? oldest : 0;
  const std::int64_t shift = oldest - written_;
  for (std::int64_t row = oldest; row < written; ++row) {
    const std::int64_t from = row % rows * environments_;
    const std::int64_t to = first_slot(written_);
    std::copy_n(&records[from * record_size_], environments_ * record_size_, record(to));
    for (std::int64_t i = 0; i < environments_; ++i) {
      rewards_[to + i] = rewards[from + i];
      marks_[to + i] = {static_cast<Ending>(endings[from + i]), false};
    }
    close_windows(written_++);
  }
  if (!priorities_) return;
  for (std::int64_t row = oldest; row < written; ++row) {
    for (std::int64_t i = 0; i < environments_; ++i) {
      const std::int64_t slot = first_slot(row - shift) + i;
      const float priority = priorities.empty() ? 0 : priorities[row % rows * environments_ + i];
      if (marks_[slot].starts_window)
        priorities_->values()[slot] = priority > 0 ? priority : highest_priority_;
    }
  }
  priorities_->refresh_first(filled() * environments_);
}

}  // namespace plait::learn
