#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "plait/core/deadline.hpp"

namespace plait {

inline constexpr int any_source = -1;

/// Messages that an engine is carrying. One thread uses it at a time.
class Transfer {
 public:
  /// Cancels what is unfinished, without waiting for any peer. The engine then no longer touches
  /// the buffers and no longer calls `on_done`.
  virtual ~Transfer() = default;

  /// Whether every message is done. Never blocks. Throws `Error` when one has failed.
  virtual bool test() = 0;

  /// The peers of the messages that are not known to be done; after a failure, the peer at fault.
  [[nodiscard]] virtual std::vector<int> waiting_for() const = 0;
};

/// Carries bytes between hosts. Plait builds its collectives on these messages, so an engine needs
/// no dtypes and no deadlines. Messages with the same ends and tag arrive in order.
class Engine {
 public:
  struct Message {
    enum class Direction : bool { send, receive };
    Direction direction;
    int peer;  ///< A rank; for a receive also `any_source`.
    int tag;
    void* data;
    std::size_t bytes;  ///< From 1 to 2^30. A receive may be longer than its message.
  };

  struct Traits {
    std::string name;
    int max_tag;
    bool needs_polling;   ///< Messages only move inside `test`, and `on_done` is never called.
    bool allows_threads;  ///< Plait's own threads may call it, also several at once.
  };

  virtual ~Engine() = default;

  [[nodiscard]] virtual const Traits& traits() const = 0;

  /// Starts the messages in order and returns at once; a failure shows in `test`. Any thread may
  /// call `on_done`, after `test` has begun to return true or to throw.
  virtual std::unique_ptr<Transfer> start(std::span<const Message> messages,
                                          std::function<void()> on_done) = 0;

  /// An engine of its own for a group that is split from this one's, or null if the two may share
  /// this one. They may if a cancelled message never holds up others. The `size` ranks of the new
  /// group call it together, with an `id` that no other group has.
  virtual std::shared_ptr<Engine> split(std::uint64_t /*id*/, int /*rank*/, int /*size*/) {
    return nullptr;
  }
};

/// How the ranks of a new communicator first meet.
class Bootstrap {
 public:
  virtual ~Bootstrap() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// Every rank's bytes, in rank order. All ranks call it a few times, with equal lengths.
  virtual std::vector<std::string> allgather(const std::string& mine, Seconds timeout) = 0;

  /// Called on every rank, and only if they span hosts. Null means that there is no engine.
  virtual std::shared_ptr<Engine> make_engine() { return nullptr; }
};

}  // namespace plait
