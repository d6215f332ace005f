#pragma once

#include <span>
#include <vector>

#include "learn/network.hpp"
#include "learn/processor.hpp"

namespace plait::learn {

/// The buffers that a training pass writes to. It can undo that, or make it the same on all ranks.
class Statistics {
 public:
  Statistics(Processor& processor, const Network& network);

  [[nodiscard]] std::size_t count() const { return after_.size(); }

  void remember();
  void restore();

  /// Each element's change since `remember`, times `weight`.
  void changes(double weight, std::span<double> result);

  /// Sets each element to what was remembered plus `changes / weight`. Working with changes keeps
  /// an element that no rank touched exactly as it was.
  void apply(double weight, std::span<const double> changes);

 private:
  struct Entry {
    Array live;
    Buffer remembered;
  };

  Processor& processor_;
  std::vector<Entry> entries_;
  std::vector<double> before_;
  std::vector<double> after_;
};

}  // namespace plait::learn
