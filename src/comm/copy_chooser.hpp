#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "comm/call.hpp"

namespace plait::comm {

/// Chooses between staging a large private tensor and letting the kernel copy it once. Either can
/// be twice as fast, depending on page size, virtualization and how far apart the cores are, and
/// the last changes while a program runs. So receivers time the copies, and senders take the faster
/// route and now and then try the other.
class CopyChooser {
 public:
  /// A collective's kind, or `mail`. One thread at a time asks about each.
  using Use = std::size_t;
  static constexpr Use mail = patterns.size();

  struct Costs {
    std::atomic<float> staged;  ///< Seconds a byte, or 0 until it is measured.
    std::atomic<float> single_copy;
  };
  template <class Entry>
  using ByUseAndSize = std::array<std::array<Entry, 12>, mail + 1>;

  /// The ranks of a host share `costs`, which starts as zeros.
  explicit CopyChooser(ByUseAndSize<Costs>& costs) : costs_(costs) {}

  bool wants_single_copy(Use use, std::size_t bytes);
  void record(Use use, std::size_t bytes, bool single_copy, Seconds taken);

 private:
  ByUseAndSize<Costs>& costs_;
  ByUseAndSize<std::uint16_t> calls_since_trial_{};
};

}  // namespace plait::comm
