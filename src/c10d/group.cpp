#include "c10d/group.hpp"

#include <c10/util/StringUtil.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <ranges>
#include <thread>
#include <utility>

#include "c10d/errors.hpp"

namespace plait::pytorch {
namespace {

/// How long a rank that leaves without `destroy_process_group` waits for its unfinished calls.
constexpr std::chrono::seconds leaving_grace{2};

struct Registry {
  std::mutex mutex;
  std::vector<std::weak_ptr<Group>> groups;
};

Registry& registry() {
  static auto* const instance = new Registry;  // Used while the process exits.
  return *instance;
}

}  // namespace

Group::Group(Communicator communicator, std::vector<std::int64_t> global_ranks, Unlocked unlocked)
    : communicator_(std::move(communicator)),
      global_ranks_(std::move(global_ranks)),
      unlocked_(unlocked),
      owner_(getpid()) {}

std::shared_ptr<Group> Group::make(Communicator communicator,
                                   std::vector<std::int64_t> global_ranks, Unlocked unlocked) {
  std::shared_ptr<Group> group(
      new Group(std::move(communicator), std::move(global_ranks), unlocked));
  const std::scoped_lock lock(registry().mutex);
  std::erase_if(registry().groups, [](const auto& other) { return other.expired(); });
  registry().groups.push_back(group);
  return group;
}

std::vector<std::shared_ptr<Group>> Group::all() {
  std::vector<std::shared_ptr<Group>> groups;
  const std::scoped_lock lock(registry().mutex);
  for (const auto& entry : registry().groups) {
    if (auto group = entry.lock(); group && group->owner_ == getpid()) groups.push_back(group);
  }
  return groups;
}

std::exception_ptr Group::translate(const std::exception_ptr& error) const {
  if (std::ranges::equal(global_ranks_,
                         std::views::iota(0, static_cast<int>(global_ranks_.size())))) {
    return to_c10_error(error);
  }
  return to_c10_error(error, c10::str(" (ranks count within the subgroup of global ranks ",
                                      c10::Join(", ", global_ranks_), ")"));
}

void Group::leave() const noexcept {
  if (owner_ != getpid()) return;
  const auto deadline = std::chrono::steady_clock::now() + leaving_grace;
  while (!calls.idle() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  try {
    if (!calls.idle()) communicator_.abort("it left with unfinished calls");
    communicator_.close();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): each call has its own error
  }
}

}  // namespace plait::pytorch
