#pragma once

#include <memory>
#include <vector>

#include "comm/coding.hpp"
#include "comm/host.hpp"

namespace plait::comm {

/// Buffers for one window of a collective between hosts. They last until `clear`.
class Staging {
 public:
  /// The size at which so many plain pieces and so many packets fit together.
  static std::size_t largest_piece(std::size_t plain, std::size_t packets);

  void clear() { used_ = 0; }
  Region take(std::size_t bytes);

 private:
  std::unique_ptr<std::byte[]> memory_;
  std::size_t used_ = 0;
};

/// Messages of a collective that start together. Strided regions pass through staging.
class Batch {
 public:
  Batch(Group& group, Staging& staging, Tally& sent, Tally& received)
      : group_(group), staging_(staging), sent_(sent), received_(received) {}

  /// The region itself if it is contiguous, or else a copy, which `always_copy` also asks for.
  Region flatten(const Region& region, bool always_copy = false);

  /// Empty regions are skipped. A region to send must be contiguous.
  void send(int rank, const Region& region);
  void receive(int rank, const Region& region);

  /// The packet for a region, in staging.
  Region encode(const Region& region, const Coding& coding);

  /// Receives a packet, which `finish` decodes into `region`. Returns the buffer that it comes to.
  Region receive_coded(int rank, const Region& region);

  /// For a message that may be shorter; the caller counts what came.
  void receive_at_most(int rank, const Region& buffer);

  void start();
  void finish(CollectiveWatch& watch);
  void cancel() { transfer_.reset(); }

 private:
  struct Detour {
    Region staged;
    Region destination;
    Region packet_room{};
  };

  Group& group_;
  Staging& staging_;
  Tally& sent_;
  Tally& received_;
  std::vector<Engine::Message> receives_;
  std::vector<Engine::Message> sends_;
  std::vector<Detour> detours_;
  std::unique_ptr<Transfer> transfer_;
};

}  // namespace plait::comm
