#pragma once

#include <c10/util/FunctionRef.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <torch/csrc/distributed/c10d/Store.hpp>
#include <vector>

#include "c10d/compat.hpp"
#include "c10d/group.hpp"
#include "plait/comm/communicator.hpp"

namespace plait::pytorch {

using StorePtr = c10::intrusive_ptr<c10d::Store>;

/// What the program that hosts the backend supplies.
struct Host {
  /// Makes the backend that carries data between hosts, from a store that nothing else uses.
  std::function<c10::intrusive_ptr<c10d::Backend>(const StorePtr& store, int rank, int size,
                                                  std::chrono::milliseconds timeout)>
      make_engine;

  /// Called during waits for the store. What it throws ends them.
  InterruptHook check_interrupt = nullptr;

  Unlocked unlocked = [](c10::function_ref<void()> action) { action(); };
};

/// The communicator of the ranks that meet through `store`. The store may hold the keys of earlier
/// meetings, finished or not.
Communicator connect(const StorePtr& store, int rank, int size, std::chrono::milliseconds timeout,
                     const Host& host);

}  // namespace plait::pytorch
