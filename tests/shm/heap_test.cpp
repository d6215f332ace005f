#include "plait/shm/heap.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <span>

#include "core/region.hpp"
#include "plait/core/error.hpp"
#include "shm/locate.hpp"
#include "shm/peer.hpp"
#include "shm/server.hpp"

namespace plait::shm {
namespace {

TEST(Heap, BlocksNeverOverlapAndAreReused) {
  struct Block {
    std::shared_ptr<void> memory;
    std::span<std::uint8_t> bytes;
  };
  std::mt19937 random(3);
  std::vector<Block> blocks(64);
  for (int trial = 0; trial < 2000; ++trial) {
    const std::uint8_t index = random() % blocks.size();
    Block& block = blocks[index];
    ASSERT_EQ(std::ranges::count(block.bytes, index), std::ssize(block.bytes));
    const std::size_t size = random() % (std::size_t{1} << random() % 18);
    block.memory = allocate_shared(size);
    block.bytes = {static_cast<std::uint8_t*>(block.memory.get()), size};
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(block.memory.get()) % cache_line, 0);
    ASSERT_LT(locate(block.memory.get(), size).value().offset, 8 * mib);
    std::ranges::fill(block.bytes, index);
  }
}

TEST(Heap, KnowsItsOwnMemory) {
  const auto memory = allocate_shared(100);
  const int on_stack = 0;
  EXPECT_TRUE(is_shared(memory.get(), 100));
  EXPECT_FALSE(is_shared(memory.get(), std::size_t{1} << 40));
  EXPECT_FALSE(is_shared(&on_stack, sizeof on_stack));
}

TEST(Heap, RefusesMoreThanTheMachineHas) {
  EXPECT_THROW(allocate_shared(std::size_t{1} << 50), Error);
  EXPECT_THROW(allocate_shared(SIZE_MAX), Error);
}

TEST(Heap, NeverHandsOutWhatAStalledPeerMayWrite) {
  auto memory = allocate_shared(100);
  const std::uint64_t segment = locate(memory.get(), 1).value().segment;
  quarantine(memory.get());
  memory.reset();
  EXPECT_NE(locate(allocate_shared(100).get(), 1).value().segment, segment);
}

TEST(Peer, MapsWhatItIsToldOfAndAChildFreesNothing) {
  auto memory = allocate_shared(mib);
  std::memset(memory.get(), 42, mib);
  const Location location = locate(memory.get(), mib).value();
  const std::uint64_t address = own_address();
  const pid_t child = fork();
  if (child == 0) {
    memory.reset();
    const auto parent = Peer::reach(address);
    const auto segment = parent->heap_segment(location.segment, [] {});
    segment->data()[location.offset] = std::byte{7};
    _exit(parent->fetch(location.segment + 2, [] {}) == nullptr && !parent->gone() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  const std::span bytes(static_cast<std::uint8_t*>(memory.get()), mib);
  EXPECT_EQ(bytes.front(), 7);
  EXPECT_EQ(bytes.back(), 42);
  EXPECT_EQ(Peer::reach(address + 1), nullptr);
}

}  // namespace
}  // namespace plait::shm
