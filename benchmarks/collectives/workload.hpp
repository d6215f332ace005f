#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "peers/contender.hpp"

namespace plait::bench {

/// A collective and the size of the largest tensor that one rank passes to it.
struct Case {
  std::string name;
  Kind kind;
  std::size_t bytes;

  /// From "allreduce:4096".
  static Case parse(std::string_view text);
};

struct Buffers {
  std::shared_ptr<void> input;
  std::shared_ptr<void> output;
};

/// One rank's data for a case. All values are small integers, so sums are exact in any order.
class Workload {
 public:
  Workload(const Case& what, const Buffers& buffers, int rank, int size);

  [[nodiscard]] const Call& call() const { return call_; }

  /// Writes every element of the input and the output. Each `salt` gives other values.
  void fill(std::uint32_t salt) const;

  /// Whether the output is what the call must make of `fill(salt)`.
  [[nodiscard]] bool correct(std::uint32_t salt) const;

 private:
  int rank_;
  int size_;
  Call call_;
};

}  // namespace plait::bench
