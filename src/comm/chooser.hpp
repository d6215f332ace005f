#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "comm/call.hpp"

namespace plait::comm {

/// How a large private tensor gets to another rank of the host.
enum class Way : std::uint8_t {
  cached,       ///< Staged, from cache to cache. Best between cores that share one.
  uncached,     ///< Staged through main memory, which is faster than a distant cache.
  single_copy,  ///< Read by the kernel. Best where pages are large or cheap to pin.
};

/// Each way can be twice as fast as the others, and which one is changes as processes move between
/// cores. So receivers time the calls, and senders take the fastest way and now and then try
/// another.
class Chooser {
 public:
  /// A collective's kind, or `mail`. One thread at a time asks about each.
  using Use = std::size_t;
  static constexpr Use mail = patterns.size();

  template <class Entry>
  using ByUseAndSize = std::array<std::array<Entry, 12>, mail + 1>;

  /// For each way, seconds a byte, or 0 until it is measured.
  using Costs = std::array<std::atomic<float>, 3>;

  /// The ranks of a host share `costs`, which starts as zeros.
  explicit Chooser(ByUseAndSize<Costs>& costs) : costs_(costs) {}

  Way choose(Use use, std::size_t bytes, bool allows_single_copy);
  void record(Use use, std::size_t bytes, Way way, Seconds taken);

 private:
  struct Trials {
    std::array<float, 3> calls_since{};
    float calls = 0;
    int calls_left = 0;
    Way way = Way::cached;
  };

  ByUseAndSize<Costs>& costs_;
  ByUseAndSize<Trials> trials_{};
  std::array<int, mail + 1> last_best_{};
};

}  // namespace plait::comm
