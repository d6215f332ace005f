#include "shm/socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "core/fail.hpp"

namespace plait::shm {
namespace {

constexpr int flags = SOCK_CLOEXEC | SOCK_NONBLOCK;

Descriptor open_socket() {
  auto descriptor = Descriptor::from([] { return socket(AF_UNIX, SOCK_SEQPACKET | flags, 0); });
  if (!descriptor) fail_system("open a Unix socket");
  return descriptor;
}

/// Calls bind or connect.
template <class Call>
bool at_name(Call call, const Descriptor& socket, const std::string& name) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  const std::size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address),
              static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length)) == 0;
}

ucred credentials(const Descriptor& socket) {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) {
    fail_system("ask who is at the other end of a Unix socket");
  }
  return peer;
}

bool has_event(const Descriptor& socket, short event, Seconds timeout) {
  pollfd watched{socket.get(), event, 0};
  return poll(&watched, 1, static_cast<int>(timeout.count() * 1000)) > 0;
}

/// A message with room for one descriptor.
struct Packet {
  iovec body;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};

  Packet(std::span<const std::byte> message, bool with_descriptor)
      : body{const_cast<std::byte*>(message.data()), message.size()} {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    if (with_descriptor) {
      header.msg_control = control.data();
      header.msg_controllen = control.size();
    }
  }
};

}  // namespace

Socket Socket::listen(const std::string& name) {
  Descriptor descriptor = open_socket();
  if (!at_name(::bind, descriptor, name)) {
    if (errno == EADDRINUSE) return {};
    fail_system("name a Unix socket");
  }
  if (::listen(descriptor.get(), SOMAXCONN) != 0) fail_system("listen on a Unix socket");
  return Socket(std::move(descriptor));
}

Socket Socket::connect(const std::string& name) {
  Descriptor descriptor = open_socket();
  if (!at_name(::connect, descriptor, name)) {
    if (errno == ECONNREFUSED) return {};
    fail_system("connect to a rank of this host");
  }
  return credentials(descriptor).uid == geteuid() ? Socket(std::move(descriptor)) : Socket();
}

Socket Socket::accept() const {
  auto caller = Descriptor::from([&] { return accept4(descriptor(), nullptr, nullptr, flags); });
  if (!caller && (errno == EMFILE || errno == ENFILE)) fail_system("accept a rank of this host");
  return caller && credentials(caller).uid == geteuid() ? Socket(std::move(caller)) : Socket();
}

bool Socket::send(std::span<const std::byte> message, int attachment) const {
  Packet packet(message, attachment >= 0);
  if (cmsghdr* control = CMSG_FIRSTHDR(&packet.header)) {
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof attachment);
    std::memcpy(CMSG_DATA(control), &attachment, sizeof attachment);
  }
  return sendmsg(descriptor(), &packet.header, MSG_NOSIGNAL) >= 0;
}

std::size_t Socket::receive(std::span<std::byte> message, Descriptor* attachment) const {
  Packet packet(message, attachment != nullptr);
  ssize_t length = 0;
  Descriptor received = Descriptor::from([&] {
    int number = -1;
    // A peer that closed with mail unread is reported once, ahead of what it had sent.
    do {
      length = recvmsg(descriptor(), &packet.header, MSG_CMSG_CLOEXEC);
    } while (length < 0 && errno == ECONNRESET);
    if (const cmsghdr* control = length > 0 ? CMSG_FIRSTHDR(&packet.header) : nullptr) {
      std::memcpy(&number, CMSG_DATA(control), sizeof number);
    }
    return number;
  });
  if (attachment != nullptr) *attachment = std::move(received);
  return length > 0 ? static_cast<std::size_t>(length) : 0;
}

bool Socket::wait_readable(Seconds timeout) const {
  return has_event(descriptor_, POLLIN, timeout);
}

bool Socket::hung_up() const { return has_event(descriptor_, POLLRDHUP, Seconds(0)); }

pid_t Socket::peer_process() const { return credentials(descriptor_).pid; }

}  // namespace plait::shm
