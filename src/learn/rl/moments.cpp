#include "learn/rl/moments.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "learn/store/records.hpp"

namespace plait::learn {

Moments::Moments(const Records& saved, const std::string& name) {
  if (!saved.contains(name + "count")) return;
  count_ = values_of<double>(saved, name + "count", 1)[0];
  mean_.assign_range(values_of<double>(saved, name + "mean"));
  squares_.assign_range(values_of<double>(saved, name + "squares", std::ssize(mean_)));
}

void Moments::save(Records& records, const std::string& name) const {
  if (count_ == 0) return;
  records[name + "count"] = record_of<double>({count_});
  records[name + "mean"] = record_of(mean_);
  records[name + "squares"] = record_of(squares_);
}

double Moments::deviation(std::size_t i) const {
  return count_ < 2 ? 1 : std::sqrt(variance(i) + 1e-8);
}

void Moments::add(Floats values, std::size_t width) {
  mean_.resize(width);
  squares_.resize(width);
  for (std::size_t first = 0; first < values.size(); first += width) {
    const double share = 1 / ++count_;
    for (std::size_t i = 0; i < width; ++i) {
      const double distance = values[first + i] - mean_[i];
      mean_[i] += share * distance;
      squares_[i] += distance * (values[first + i] - mean_[i]);
    }
  }
}

void Moments::add(const Moments& other) {
  if (other.count_ == 0) return;
  mean_.resize(other.width());
  squares_.resize(other.width());
  const double share = other.count_ / (count_ + other.count_);
  for (std::size_t i = 0; i < width(); ++i) {
    const double distance = other.mean_[i] - mean_[i];
    mean_[i] += share * distance;
    squares_[i] += other.squares_[i] + count_ * share * distance * distance;
  }
  count_ += other.count_;
}

Moments Moments::over(const Group& group, std::size_t width) const {
  if (group.alone()) return *this;
  // The mean goes first, because sums of raw squares would cancel.
  std::vector<double> sums(width + 1);
  for (std::size_t i = 0; i < mean_.size(); ++i) sums[i] = count_ * mean_[i];
  sums.back() = count_;
  group.sum(sums);
  Moments all;
  if (sums.back() == 0) return all;
  all.count_ = sums.back();
  for (std::size_t i = 0; i < width; ++i) all.mean_.push_back(sums[i] / all.count_);
  all.squares_.resize(width);
  for (std::size_t i = 0; i < mean_.size(); ++i) {
    all.squares_[i] = squares_[i] + count_ * std::pow(mean_[i] - all.mean_[i], 2);
  }
  group.sum(all.squares_);
  return all;
}

void Normalizer::add(Floats values, std::size_t width) {
  if (!enabled_) return;
  own_.add(values, width);
  is_stale_ |= frozen_.count() == 0;
}

void Normalizer::pool(const Group& group, std::size_t width) {
  if (!enabled_) return;
  pooled_.add(own_.over(group, width));
  own_ = {};
  is_stale_ = true;
}

void Normalizer::freeze() {
  frozen_ = pooled_;
  is_stale_ = true;
}

const Moments& Normalizer::current() const {
  if (!std::exchange(is_stale_, false)) return current_;
  current_ = frozen_.count() > 0 ? frozen_ : pooled_;
  if (frozen_.count() == 0) current_.add(own_);
  centres_.resize(current_.width());
  factors_.resize(current_.width());
  for (std::size_t i = 0; i < current_.width(); ++i) {
    centres_[i] = current_.mean(i);
    factors_[i] = 1 / current_.deviation(i);
  }
  return current_;
}

Floats Normalizer::apply(Floats values, std::vector<float>& result) const {
  if (current().count() < 2) return values;
  const std::size_t width = centres_.size();
  result.resize(values.size());
  for (std::size_t first = 0; first < values.size(); first += width) {
    for (std::size_t i = 0; i < width; ++i) {
      result[first + i] = static_cast<float>((values[first + i] - centres_[i]) * factors_[i]);
    }
  }
  return result;
}

std::optional<Scale> Normalizer::scale() const {
  if (current().count() < 2) return {};
  Scale scale{centres_, {}};
  for (std::size_t i = 0; i < centres_.size(); ++i)
    scale.deviation.push_back(current_.deviation(i));
  return scale;
}

void Normalizer::save(const std::string& name, Records& shared, Records& own,
                      Records& fallback) const {
  pooled_.save(shared, name + "/pooled_");
  for (Records* records : {&own, &fallback}) {
    own_.save(*records, name + "/own_");
    frozen_.save(*records, name + "/frozen_");
  }
}

Normalizer Normalizer::loaded(const std::string& name, const Records& shared,
                              const Records& own) const {
  Normalizer result(enabled_);
  result.pooled_ = Moments(shared, name + "/pooled_");
  result.own_ = Moments(own, name + "/own_");
  result.frozen_ = Moments(own, name + "/frozen_");
  if (!enabled_ && result.pooled_.count() > 0) {
    fail(ErrorCode::invalid_argument,
         "the saved networks were trained on normalised {0}, but the configuration does not set "
         "normalize_{0}",
         name);
  }
  const bool is_trained =
      shared.contains("step_train") && values_of<std::int64_t>(shared, "step_train", 1)[0] > 0;
  if (enabled_ && is_trained && result.current().count() == 0) {
    fail(ErrorCode::invalid_argument,
         "the saved networks were trained on raw {0}, but the configuration sets normalize_{0}",
         name);
  }
  return enabled_ ? result : Normalizer(false);
}

}  // namespace plait::learn
