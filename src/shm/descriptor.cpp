#include "shm/descriptor.hpp"

#include <pthread.h>
#include <sys/random.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <set>

#include "core/fail.hpp"

namespace plait::shm {
namespace {

std::atomic<unsigned> generation{0};

struct OpenDescriptors {
  std::mutex mutex;
  std::set<int> numbers;

  static OpenDescriptors& get() {
    // Never destroyed: threads may still use it while the program exits.
    static OpenDescriptors* const instance = [] {
      pthread_atfork([] { get().mutex.lock(); }, [] { get().mutex.unlock(); }, close_in_child);
      return new OpenDescriptors;
    }();
    return *instance;
  }

  static void close_in_child() {
    for (const int number : get().numbers) close(number);
    get().numbers.clear();
    ++generation;
    get().mutex.unlock();
  }
};

// Made at load, so that no fork can come between the handlers and what they use.
[[maybe_unused]] const OpenDescriptors& made_at_load = OpenDescriptors::get();

}  // namespace

Descriptor Descriptor::from(const std::function<int()>& open) {
  auto& all = OpenDescriptors::get();
  const std::scoped_lock lock(all.mutex);
  Descriptor descriptor;
  descriptor.generation_ = generation;
  descriptor.number_ = open();
  if (descriptor) all.numbers.insert(descriptor.number_);
  return descriptor;
}

Descriptor::~Descriptor() {
  if (number_ < 0 || generation_ != generation) return;
  auto& all = OpenDescriptors::get();
  const std::scoped_lock lock(all.mutex);
  all.numbers.erase(number_);
  close(number_);
}

unsigned fork_generation() noexcept { return generation.load(std::memory_order_relaxed); }

std::uint64_t random_id() {
  std::uint64_t id = 0;
  if (getrandom(&id, sizeof id, 0) != sizeof id) fail_system("get random bytes");
  return id | 1;
}

}  // namespace plait::shm
