#include "shm/peer.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include "core/interrupt.hpp"
#include "shm/per_process.hpp"
#include "shm/server.hpp"

namespace plait::shm {
namespace {

/// A mapping of a segment that its owner has discarded costs only addresses, but those add up.
constexpr std::size_t max_mapped_segments = 256;

struct Reached {
  std::mutex mutex;
  std::unordered_map<std::uint64_t, std::weak_ptr<Peer>> by_address;
};

bool read_process(pid_t process, std::uint64_t address, std::byte* destination, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes;) {
    const iovec to{destination + done, bytes - done};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
    const iovec from{reinterpret_cast<void*>(address + done), bytes - done};
    const ssize_t copied = process_vm_readv(process, &to, 1, &from, 1, 0);
    if (copied <= 0) return false;
    done += static_cast<std::size_t>(copied);
  }
  return true;
}

}  // namespace

std::shared_ptr<Peer> Peer::reach(std::uint64_t address) {
  auto& reached = per_process<Reached>();
  const std::scoped_lock lock(reached.mutex);
  if (const auto known = reached.by_address.find(address); known != reached.by_address.end()) {
    if (auto peer = known->second.lock()) return peer;
  }
  Socket socket = Socket::connect(socket_name(address));
  if (!socket) return nullptr;
  std::erase_if(reached.by_address, [](const auto& entry) { return entry.second.expired(); });
  auto peer = std::make_shared<Peer>(std::move(socket));
  reached.by_address[address] = peer;
  return peer;
}

std::shared_ptr<Segment> Peer::fetch(std::uint64_t id, const Patience& patience) {
  if (auto own = Segment::find(id)) return own;
  std::unique_lock lock(conversation_, std::try_to_lock);
  // The system clock, because ThreadSanitizer does not follow a lock timed by the steady one.
  while (!lock && !lock.try_lock_until(std::chrono::system_clock::now() +
                                       std::chrono::ceil<Clock::duration>(check_interval))) {
    patience();
  }
  if (!socket_.send(std::as_bytes(std::span(&id, 1)))) return nullptr;
  Descriptor file;
  // Replies to requests that were given up on may come first.
  for (std::uint64_t answered = 0; answered != id;) {
    while (!socket_.wait_readable(check_interval)) patience();
    if (socket_.receive(std::as_writable_bytes(std::span(&answered, 1)), &file) == 0)
      return nullptr;
  }
  return file ? std::make_shared<Segment>(id, std::move(file)) : nullptr;
}

std::shared_ptr<Segment> Peer::heap_segment(std::uint64_t id, const Patience& patience) {
  std::unique_lock lock(mutex_);
  if (const auto known = mapped_.find(id); known != mapped_.end()) return known->second;
  lock.unlock();
  if (auto own = Segment::find(id)) return own;
  auto segment = fetch(id, patience);
  if (!segment) return nullptr;
  segment->close_descriptor();
  lock.lock();
  if (mapped_.size() >= max_mapped_segments) mapped_.clear();
  return mapped_.emplace(id, std::move(segment)).first->second;
}

bool Peer::read(std::uint64_t address, std::byte* destination, std::size_t bytes) const {
  // Checked afterwards, because a dead peer's process id can pass to another process.
  return read_process(process_, address, destination, bytes) && !gone();
}

bool readable_by_peers(const std::byte* data) {
  std::byte first{};
  return read_process(getpid(), reinterpret_cast<std::uintptr_t>(data), &first, 1);
}

}  // namespace plait::shm
