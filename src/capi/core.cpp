#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "capi/barrier.hpp"
#include "core/fail.hpp"
#include "plait/core/about.hpp"
#include "plait/core/deadline.hpp"
#include "plait/shm/heap.hpp"

using plait::ErrorCode;
using plait::capi::guarded;
using plait::capi::required;

namespace {

constinit std::atomic<bool (*)()> interrupt_check{nullptr};

void check_interrupt() {
  const auto interrupted = interrupt_check.load(std::memory_order_acquire);
  if (interrupted != nullptr && interrupted()) {
    plait::fail(ErrorCode::interrupted, "the interrupt hook ended the call");
  }
}

struct Allocations {
  std::mutex mutex;
  std::unordered_map<void*, std::shared_ptr<void>> owners;
};

Allocations& allocations() {
  static auto* const all = new Allocations;  // Never destroyed: exit handlers may still free.
  return *all;
}

}  // namespace

const char* plait_version() { return plait::version(); }

void plait_set_interrupt_hook(bool (*interrupted)()) {
  interrupt_check.store(interrupted, std::memory_order_release);
  plait::set_interrupt_hook(&check_interrupt);
}

plait_result_t plait_allocate_shared(size_t bytes, void** data) {
  return guarded([&] {
    required(data, "data") = nullptr;
    // At least a byte, so that every allocation has an address of its own.
    const std::shared_ptr<void> memory = plait::allocate_shared(std::max<size_t>(bytes, 1));
    const std::scoped_lock lock(allocations().mutex);
    allocations().owners.emplace(memory.get(), memory);
    *data = memory.get();
  });
}

plait_result_t plait_free_shared(void* data) {
  return guarded([&] {
    const std::scoped_lock lock(allocations().mutex);
    if (data != nullptr && allocations().owners.erase(data) == 0) {
      plait::fail(ErrorCode::invalid_argument,
                  "{} is not from plait_allocate_shared, or was freed before", data);
    }
  });
}

bool plait_is_shared(const void* data, size_t bytes) { return plait::is_shared(data, bytes); }
