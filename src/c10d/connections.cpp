#include "c10d/connections.hpp"

#include <ATen/record_function.h>

#include <cstdint>
#include <exception>

namespace plait::pytorch {
namespace {

using Direction = Engine::Message::Direction;

/// A message that arrived whole before its connection closed is reported within this time.
constexpr std::chrono::milliseconds last_message_time{250};

/// How long a failed group's connections stay open, so that word of the cause can arrive first.
constexpr std::chrono::milliseconds hang_up_delay{500};

/// Such a receive can only fail.
void wait_for_unanswered(c10d::Work& work, std::chrono::milliseconds timeout) noexcept {
  try {
    work.wait(timeout);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

Connections::~Connections() {
  for (const auto& [peer, sentinel] : sentinels_) cancel(*sentinel.work);
  if (hang_up_) cancel(*hang_up_);
}

WorkPtr Connections::post(const Engine::Message& message) {
  const std::scoped_lock lock(mutex_);
  // Not later: Gloo announces a receive, and bytes for a rank that has left make its host discard
  // what it had yet to send.
  if (message.direction == Direction::receive && message.peer != any_source &&
      !sentinels_.contains(message.peer)) {
    sentinels_.emplace(message.peer, Sentinel{post_unanswered(message.peer), false, {}});
  }
  return post_locked(message);
}

WorkPtr Connections::post_locked(const Engine::Message& message) {
  // The user's profile shows Plait's calls, and a range could outlast it here.
  const at::DisableRecordFunctionGuard no_profile;
  Tensors bytes{at::from_blob(message.data, static_cast<std::int64_t>(message.bytes), at::kByte)};
  if (message.direction == Direction::send) return backend_->send(bytes, message.peer, message.tag);
  if (message.peer == any_source) return backend_->recvAnysource(bytes, message.tag);
  return backend_->recv(bytes, message.peer, message.tag);
}

WorkPtr Connections::post_unanswered(int peer) {
  return post_locked({Direction::receive, peer, max_tag + 1, &never_sent_, 1});
}

void Connections::cancel(c10d::Work& work) noexcept {
  try {
    work.abort();
  } catch (const std::exception&) {
    backend_->abort();
  }
}

bool Connections::has_closed(int peer) {
  const std::scoped_lock lock(mutex_);
  const auto entry = sentinels_.find(peer);
  if (entry == sentinels_.end()) return false;
  Sentinel& sentinel = entry->second;
  if (!std::exchange(sentinel.watched, true)) {
    waiters_.run([this, &sentinel] {
      wait_for_unanswered(*sentinel.work, never);
      const std::scoped_lock failed(mutex_);
      sentinel.failed_at = Clock::now();
    });
  }
  return sentinel.failed_at && Clock::now() - *sentinel.failed_at > last_message_time;
}

void Connections::hang_up() noexcept {
  const std::scoped_lock lock(mutex_);
  if (hang_up_) return;
  try {
    hang_up_ = post_unanswered(any_source);
    waiters_.run([this] { wait_for_unanswered(*hang_up_, hang_up_delay); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): they are closed already
  }
}

}  // namespace plait::pytorch
