#pragma once

#include <cstdint>
#include <filesystem>

#include "peers/contender.hpp"

namespace plait::bench {

using Nanoseconds = std::int64_t;

/// The machine's monotonic clock, which all ranks share.
Nanoseconds now();

/// Starts the ranks together and learns when the last one is done. It works through a mapped file,
/// so it uses neither contender. Every rank makes the same calls and gets the same answers.
class Gate {
 public:
  /// `file` holds zeros, 512 bytes for each rank. `crowded`: ranks share cores.
  Gate(const std::filesystem::path& file, Peer& peer, bool crowded);
  ~Gate();
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;

  /// Returns at an instant that all ranks have agreed on, and gives that instant.
  Nanoseconds open();

  /// The latest of the times at which the ranks called this.
  Nanoseconds close();

  /// The time a write by rank 0 takes to be answered by rank 1. Only rank 0 learns it; it is 0
  /// when ranks share cores.
  Nanoseconds round_trip();

 private:
  struct Slot;

  Peer& peer_;
  int rank_;
  int size_;
  bool crowded_;
  Slot* slots_;
  unsigned phase_ = 0;
  Nanoseconds latest_ = 0;
  std::int64_t volleys_ = 0;
};

}  // namespace plait::bench
