#pragma once

#include <sys/types.h>

#include <cstddef>
#include <span>
#include <string>

#include "plait/core/deadline.hpp"
#include "shm/descriptor.hpp"

namespace plait::shm {

/// A Unix message socket in the abstract namespace, so it leaves no file. It only ever joins
/// processes of one user. No call blocks, except `wait_readable`.
class Socket {
 public:
  Socket() = default;

  /// Empty when the name is taken.
  static Socket listen(const std::string& name);

  /// Empty when no process of this user listens there.
  static Socket connect(const std::string& name);

  /// Empty when no process of this user is calling.
  [[nodiscard]] Socket accept() const;

  /// False when the other end has gone. `attachment` is a descriptor to pass along.
  bool send(std::span<const std::byte> message, int attachment = -1) const;  // NOLINT(*-nodiscard)

  /// Call it once the socket is readable. Returns the message's length, or 0 at the end.
  std::size_t receive(std::span<std::byte> message, Descriptor* attachment = nullptr) const;

  [[nodiscard]] bool wait_readable(Seconds timeout) const;
  [[nodiscard]] bool hung_up() const;

  /// 0 when the other process is in a PID namespace that this one cannot see.
  [[nodiscard]] pid_t peer_process() const;

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }
  explicit operator bool() const { return static_cast<bool>(descriptor_); }

 private:
  explicit Socket(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  Descriptor descriptor_;
};

}  // namespace plait::shm
