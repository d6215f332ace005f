#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "shm/segment.hpp"
#include "shm/socket.hpp"

namespace plait::shm {

/// A process of this host, possibly this one. All groups share one connection to it. Thread-safe.
class Peer {
 public:
  /// Called now and then while the peer is slow to answer; it ends the wait by throwing.
  using Patience = std::function<void()>;

  /// Null when the address is not on this host, or belongs to another user.
  static std::shared_ptr<Peer> reach(std::uint64_t address);

  explicit Peer(Socket socket) : socket_(std::move(socket)), process_(socket_.peer_process()) {}

  [[nodiscard]] bool gone() const { return socket_.hung_up(); }

  /// Maps one of the peer's segments. Null when it or the peer no longer exists.
  std::shared_ptr<Segment> fetch(std::uint64_t id, const Patience& patience);

  /// The same, and keeps it mapped for the next time.
  std::shared_ptr<Segment> heap_segment(std::uint64_t id, const Patience& patience);

  /// Copies from the peer's private memory. False when the kernel refuses, or the peer has gone.
  [[nodiscard]] bool read(std::uint64_t address, std::byte* destination, std::size_t bytes) const;

 private:
  Socket socket_;
  pid_t process_;
  std::timed_mutex conversation_;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, std::shared_ptr<Segment>> mapped_;
};

/// Whether a peer's `read` can work on this memory; it cannot on what a device driver has mapped.
bool readable_by_peers(const std::byte* data);

}  // namespace plait::shm
