#include "shm/server.hpp"

#include <poll.h>

#include <mutex>
#include <vector>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "shm/per_process.hpp"
#include "shm/segment.hpp"
#include "shm/socket.hpp"

namespace plait::shm {
namespace {

class Server {
 public:
  std::uint64_t address() {
    const std::scoped_lock lock(mutex_);
    if (!listener_) {
      address_ = random_id();
      listener_ = Socket::listen(socket_name(address_));
      start_thread("plait-shm", [this] { serve(); }).detach();
    }
    return address_;
  }

 private:
  [[noreturn]] void serve() {
    while (true) {
      try {
        serve_once();
      } catch (const std::exception&) {
        // Out of descriptors or memory. Callers have deadlines, and it may pass.
        std::this_thread::sleep_for(check_interval);
      }
    }
  }

  void serve_once() {
    std::vector<pollfd> watched;
    watched.reserve(callers_.size() + 1);
    for (const Socket& caller : callers_) watched.push_back({caller.descriptor(), POLLIN, 0});
    watched.push_back({listener_.descriptor(), POLLIN, 0});
    poll(watched.data(), watched.size(), -1);
    for (std::size_t i = 0; i < callers_.size(); ++i) {
      if (watched[i].revents != 0 && !answer(callers_[i])) callers_[i] = {};
    }
    std::erase_if(callers_, [](const Socket& caller) { return !caller; });
    while (Socket caller = listener_.accept()) callers_.push_back(std::move(caller));
  }

  /// A request is a segment's id. The reply repeats it, with the segment if there is one.
  static bool answer(const Socket& caller) {
    std::uint64_t id = 0;
    const auto message = std::as_writable_bytes(std::span(&id, 1));
    if (caller.receive(message) != sizeof id) return false;
    const auto segment = Segment::find(id);
    const auto reply = [&](int file) { return caller.send(message, file); };
    return segment ? segment->with_descriptor(reply) : reply(-1);
  }

  std::mutex mutex_;
  std::uint64_t address_ = 0;
  Socket listener_;
  std::vector<Socket> callers_;
};

}  // namespace

std::uint64_t own_address() { return per_process<Server>().address(); }

std::string socket_name(std::uint64_t address) { return fmt::format("plait-{:016x}", address); }

}  // namespace plait::shm
