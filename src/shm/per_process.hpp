#pragma once

#include <atomic>
#include <memory>

#include "shm/descriptor.hpp"

namespace plait::shm {

/// The one `T` of this process. A forked child gets a new one, since its parent's may be locked or
/// have threads. None is destroyed, since threads may use it while the program exits. Making a `T`
/// must have no side effect: two threads may race to do it.
template <class T>
T& per_process() {
  struct Entry {
    unsigned generation;
    const Entry* parents;  // Keeps leak checkers quiet in the child.
    T value{};
  };
  static std::atomic<Entry*> current{nullptr};
  Entry* entry = current.load(std::memory_order_acquire);
  if (entry == nullptr || entry->generation != fork_generation()) {
    std::unique_ptr<Entry> fresh(new Entry{fork_generation(), entry});
    if (current.compare_exchange_strong(entry, fresh.get())) entry = fresh.release();
  }
  return entry->value;
}

}  // namespace plait::shm
