#pragma once

#include <c10/util/FunctionRef.h>
#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "plait/comm/communicator.hpp"
#include "plait/core/error.hpp"

namespace plait::pytorch {

/// Runs an action without the host program's global lock, which callbacks may need.
using Unlocked = void (*)(c10::function_ref<void()>);

/// A communicator, and what is under way on it. A backend and its Work objects share it.
class Group {
 public:
  /// How many of something have begun and ended.
  struct Tally {
    std::atomic<std::uint64_t> begun = 0;
    std::atomic<std::uint64_t> ended = 0;

    [[nodiscard]] bool idle() const { return ended == begun; }
  };

  /// `global_ranks` is empty for the default group.
  static std::shared_ptr<Group> make(Communicator communicator,
                                     std::vector<std::int64_t> global_ranks, Unlocked unlocked);

  /// The groups that this process made and still has.
  static std::vector<std::shared_ptr<Group>> all();

  [[nodiscard]] const Communicator& communicator() const { return communicator_; }
  [[nodiscard]] const std::vector<std::int64_t>& global_ranks() const { return global_ranks_; }

  /// `error` as the exception that users of c10d catch.
  [[nodiscard]] std::exception_ptr translate(const std::exception_ptr& error) const;

  /// Runs `action`, and translates what it throws.
  template <class Action>
  auto translating(Action&& action) const {
    try {
      return action();
    } catch (const Error&) {
      std::rethrow_exception(translate(std::current_exception()));
    }
  }

  void unlocked(c10::function_ref<void()> action) const { unlocked_(action); }

  /// Leaves the group soon, whatever the other ranks do. Does nothing in a forked child.
  void leave() const noexcept;

  Tally calls;     ///< Collectives and sends, which `Communicator::close` would finish.
  Tally receives;  ///< Which it would cancel.
  Tally futures;   ///< Calls whose future was handed out before they were done.

 private:
  Group(Communicator communicator, std::vector<std::int64_t> global_ranks, Unlocked unlocked);

  Communicator communicator_;
  std::vector<std::int64_t> global_ranks_;
  Unlocked unlocked_;
  pid_t owner_;
};

}  // namespace plait::pytorch
