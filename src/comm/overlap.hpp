#pragma once

#include <memory>
#include <vector>

#include "comm/plan.hpp"

namespace plait::comm {

/// Makes a plan safe when its regions share memory. In-place calls and an input that is a part of
/// the output cost nothing; only shifted overlaps and expanded outputs need a copy.
class Overlap {
 public:
  explicit Overlap(Plan& plan);

  /// Call it after the collective. Throws if an expanded output cannot hold the result.
  void deliver() const {
    if (!deferred_.empty()) write_deferred();
  }

 private:
  struct Deferred {
    Region copy;
    Region output;
  };

  Region allocate(std::size_t bytes);
  void write_deferred() const;

  std::vector<std::unique_ptr<std::byte[]>> copies_;
  std::vector<Deferred> deferred_;
};

}  // namespace plait::comm
