#include "codec/fibers.hpp"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <span>
#include <stdexcept>
#include <vector>

#include "core/small_float.hpp"

namespace plait::test {
namespace {

using codec::gpu::block_threads;
using codec::gpu::block_warps;
using codec::gpu::Shared;
using codec::gpu::warp_lanes;

constexpr int resident_blocks = 4;
constexpr std::size_t stack_bytes = std::size_t{64} << 10;

/// Where the threads of a warp or a block meet, and each shows the others a value.
template <int size>
struct Meeting {
  unsigned round = 0;
  int arrived = 0;
  /// A thread can be one round ahead of those that still read the last.
  std::array<std::array<std::uint64_t, size>, 2> values{};
};

struct Block {
  int index = 0;
  int running = 0;
  Meeting<block_threads> barrier;
  std::array<Meeting<warp_lanes>, block_warps> warps;
  std::unique_ptr<Shared> shared = std::make_unique<Shared>();
};

struct Fiber {
  ucontext_t context{};
  std::unique_ptr<std::byte[]> stack = std::make_unique_for_overwrite<std::byte[]>(stack_bytes);
  Block* block = nullptr;  ///< None when it has ended.
  int thread = 0;
  const unsigned* round = nullptr;  ///< It sleeps while this is `asleep_in`.
  unsigned asleep_in = 0;
};

// NOLINTNEXTLINE(bugprone-random-generator-seed): each run seeds it.
class Scheduler {
 public:
  void run(int blocks, unsigned seed, const std::function<void(Shared&)>& kernel) {
    kernel_ = &kernel;
    grid_size = blocks;
    random_.seed(seed);
    for (Fiber& fiber : fibers_) fiber.block = nullptr;
    for (Block& block : blocks_) block.running = 0;
    for (int next = 0;;) {
      for (int slot = 0; slot < resident_blocks && next < blocks; ++slot) {
        if (blocks_[slot].running == 0) start(slot, next++);
      }
      if (std::ranges::all_of(blocks_, [](const Block& block) { return block.running == 0; }))
        return;
      bool moved = false;
      for (int slot = 0; slot < resident_blocks; ++slot) moved |= advance(slot);
      if (!moved) throw std::runtime_error("GPU threads wait for others that never come");
    }
  }

  void yield() { swapcontext(&current->context, &home_); }

  template <int size>
  std::span<const std::uint64_t> meet(Meeting<size>& meeting, std::uint64_t value) {
    auto& values = meeting.values[meeting.round % 2];
    values[current->thread % size] = value;
    current->round = &meeting.round;
    current->asleep_in = meeting.round;
    if (++meeting.arrived == size) {
      meeting.arrived = 0;
      ++meeting.round;
    }
    yield();
    return values;
  }

  Fiber* current = nullptr;
  int grid_size = 0;

 private:
  static void enter();

  void start(int slot, int index) {
    Block& block = blocks_[slot];
    block.index = index;
    block.running = block_threads;
    block.barrier = {};
    block.warps = {};
    std::memset(static_cast<void*>(block.shared.get()), static_cast<int>(random_()),
                sizeof(Shared));
    for (int thread = 0; thread < block_threads; ++thread) {
      Fiber& fiber = fibers_[slot * block_threads + thread];
      fiber.block = &block;
      fiber.thread = thread;
      fiber.round = nullptr;
      if (fiber.context.uc_link == nullptr) getcontext(&fiber.context);
      fiber.context.uc_stack = {.ss_sp = fiber.stack.get(), .ss_flags = 0, .ss_size = stack_bytes};
      fiber.context.uc_link = &home_;
      makecontext(&fiber.context, enter, 0);
    }
  }

  /// Gives each warp of a block a random number of turns, so that warps and blocks drift apart.
  bool advance(int slot) {
    bool moved = false;
    const unsigned first_warp = random_();
    for (unsigned i = 0; i < block_warps; ++i) {
      Fiber* warp = &fibers_[slot * block_threads + (first_warp + i) % block_warps * warp_lanes];
      for (unsigned turns = 1 + random_() % 8; turns > 0; --turns) {
        const unsigned order = random_() % warp_lanes;
        for (unsigned lane = 0; lane < warp_lanes; ++lane) moved |= resume(warp[lane ^ order]);
      }
    }
    return moved;
  }

  bool resume(Fiber& fiber) {
    if (fiber.block == nullptr || (fiber.round != nullptr && *fiber.round == fiber.asleep_in)) {
      return false;
    }
    fiber.round = nullptr;
    current = &fiber;
    swapcontext(&home_, &fiber.context);
    return true;
  }

  const std::function<void(Shared&)>* kernel_ = nullptr;
  std::mt19937 random_;
  ucontext_t home_{};
  std::array<Block, resident_blocks> blocks_;
  std::vector<Fiber> fibers_{std::size_t{resident_blocks} * block_threads};
};

Scheduler& scheduler() {
  static Scheduler only;
  return only;
}

void Scheduler::enter() {
  Fiber& fiber = *scheduler().current;
  (*scheduler().kernel_)(*fiber.block->shared);
  --fiber.block->running;
  fiber.block = nullptr;
}

std::span<const std::uint64_t> meet_warp(std::uint64_t value) {
  const Fiber& fiber = *scheduler().current;
  return scheduler().meet(fiber.block->warps[fiber.thread / warp_lanes], value);
}

std::uint64_t join(codec::Word low, codec::Word high) { return std::uint64_t{high} << 32 | low; }

}  // namespace

void run_blocks(int blocks, unsigned seed, const std::function<void(Shared&)>& kernel) {
  scheduler().run(blocks, seed, kernel);
}

}  // namespace plait::test

namespace plait::codec::gpu {

using test::join;
using test::meet_warp;
using test::scheduler;

int thread_index() { return scheduler().current->thread; }
int block_index() { return scheduler().current->block->index; }
int block_count() { return scheduler().grid_size; }

void sync_block() { scheduler().meet(scheduler().current->block->barrier, 0); }

bool sync_block_any(bool vote) {
  return std::ranges::max(scheduler().meet(scheduler().current->block->barrier, vote ? 1 : 0)) != 0;
}

Word warp_ballot(bool vote) { return warp_sum(vote ? Word{1} << lane_index() : 0); }

Word warp_sum(Word value) {
  const auto values = meet_warp(value);
  return std::reduce(values.begin(), values.end());
}

Word warp_min(Word value) { return std::ranges::min(meet_warp(value)); }
Word warp_max(Word value) { return std::ranges::max(meet_warp(value)); }

std::uint64_t warp_shift_up(std::uint64_t value, int distance) {
  return warp_broadcast(value, lane_index() - (lane_index() >= distance ? distance : 0));
}

std::uint64_t warp_broadcast(std::uint64_t value, int lane) { return meet_warp(value)[lane]; }

void shared_atomic_or(Word* word, Word bits) { *word |= bits; }
void publish(std::uint64_t* place, std::uint64_t value) { *place = value; }
std::uint64_t observe(const std::uint64_t* place) { return *place; }

Word select_bits(Word mask, Word ones, Word zeros) { return (ones & mask) | (zeros & ~mask); }

Word permute_bytes(Word low, Word high, Word selector) {
  Word result = 0;
  for (int i = 0; i < 4; ++i) {
    result |= (join(low, high) >> (8 * (selector >> (4 * i) & 7)) & 0xFF) << (8 * i);
  }
  return result;
}

Word funnel_left(Word low, Word high, int shift) {
  return join(low, high) << std::min(shift, 32) >> 32;
}
Word funnel_right(Word low, Word high, int shift) { return join(low, high) >> std::min(shift, 32); }

std::int32_t round_to_int(float value) { return static_cast<std::int32_t>(std::lrint(value)); }
std::int32_t round_to_int(double value) { return static_cast<std::int32_t>(std::lrint(value)); }
float widen_float16(std::uint16_t bits) { return Float16::widen(bits); }
std::uint16_t narrow_to_float16(float value) { return Float16::narrow(value); }

}  // namespace plait::codec::gpu
