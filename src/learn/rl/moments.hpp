#pragma once

#include <string>
#include <vector>

#include "learn/group.hpp"
#include "learn/network.hpp"
#include "learn/rl/experience.hpp"
#include "learn/specs.hpp"

namespace plait::learn {

/// The running mean and sample variance of each component of some vectors.
class Moments {
 public:
  Moments() = default;
  Moments(const Records& saved, const std::string& name);
  void save(Records& records, const std::string& name) const;

  [[nodiscard]] double count() const { return count_; }
  [[nodiscard]] std::size_t width() const { return mean_.size(); }

  /// `values` holds any number of vectors.
  void add(Floats values, std::size_t width);
  void add(const Moments& other);

  /// Those of all ranks' samples. Collective.
  [[nodiscard]] Moments over(const Group& group, std::size_t width) const;

  /// 0 and 1 below two samples.
  [[nodiscard]] double mean(std::size_t i = 0) const { return count_ < 2 ? 0 : mean_[i]; }
  [[nodiscard]] double variance(std::size_t i = 0) const {
    return count_ < 2 ? 1 : squares_[i] / (count_ - 1);
  }
  /// With a little added, so that it can divide.
  [[nodiscard]] double deviation(std::size_t i = 0) const;

 private:
  double count_ = 0;
  std::vector<double> mean_;
  std::vector<double> squares_;  ///< The summed squares of the distances from the mean.
};

/// Moments that ranks gather on their own and pool when they train, so that each sample counts
/// once.
class Normalizer {
 public:
  explicit Normalizer(bool enabled) : enabled_(enabled) {}

  void add(Floats values, std::size_t width);

  /// Collective.
  void pool(const Group& group, std::size_t width);

  /// Keeps to the pooled moments as they are now, until this is called again.
  void freeze();

  /// Centres and scales a batch of vectors. Returns `values` itself if there is nothing to do.
  Floats apply(Floats values, std::vector<float>& result) const;
  [[nodiscard]] double deviation() const { return current().deviation(); }

  /// What `apply` does, as a model's file records it.
  [[nodiscard]] std::optional<Scale> scale() const;
  [[nodiscard]] std::size_t width() const { return current().width(); }

  void save(const std::string& name, Records& shared, Records& own, Records& fallback) const;
  /// `own` is this rank's state, or the fallback.
  [[nodiscard]] Normalizer loaded(const std::string& name, const Records& shared,
                                  const Records& own) const;

 private:
  const Moments& current() const;

  bool enabled_;
  Moments pooled_;
  Moments own_;
  Moments frozen_;

  mutable bool is_stale_ = true;
  mutable Moments current_;
  mutable std::vector<double> centres_;
  mutable std::vector<double> factors_;
};

}  // namespace plait::learn
