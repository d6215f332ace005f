#include "learn/statistics.hpp"

#include <cmath>

namespace plait::learn {

Statistics::Statistics(Processor& processor, const Network& network) : processor_(processor) {
  for (const Untrained& buffer : network.untrained()) {
    if (!buffer.changes) continue;
    entries_.push_back({buffer.array, {}});
    entries_.back().remembered.resize(processor, buffer.array.dtype, buffer.array.shape);
    before_.resize(before_.size() + buffer.array.count());
  }
  after_.resize(before_.size());
}

void Statistics::remember() {
  for (const Entry& entry : entries_) processor_.copy(entry.live, *entry.remembered);
}

void Statistics::restore() {
  for (const Entry& entry : entries_) processor_.copy(*entry.remembered, entry.live);
}

void Statistics::changes(double weight, std::span<double> result) {
  std::int64_t first = 0;
  for (const Entry& entry : entries_) {
    const std::int64_t count = entry.live.count();
    processor_.copy(*entry.remembered, Array::of(before_).part(first, count));
    processor_.copy(entry.live, Array::of(after_).part(first, count));
    first += count;
  }
  for (std::size_t i = 0; i < result.size(); ++i) {
    // A running extreme starts at infinity, from where no difference leads on.
    const double start = std::isfinite(before_[i]) ? before_[i] : 0;
    const bool is_same =
        after_[i] == before_[i] || (std::isnan(after_[i]) && std::isnan(before_[i]));
    result[i] = is_same ? 0 : weight * (after_[i] - start);
  }
}

void Statistics::apply(double weight, std::span<const double> changes) {
  std::size_t i = 0;
  for (const Entry& entry : entries_) {
    const Array values = Array::of(after_).part(static_cast<std::int64_t>(i), entry.live.count());
    for (double& value : values.as<double>()) {
      const double start = std::isfinite(before_[i]) || changes[i] == 0 ? before_[i] : 0;
      value = start + changes[i++] / weight;
      if (!is_float(entry.live.dtype)) value = std::round(value);
    }
    processor_.copy(values, entry.live);
  }
}

}  // namespace plait::learn
