#include "core/copy.hpp"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace plait {
namespace {

TEST(Copy, HintsChangeNothingOutsideTheSource) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 400; ++trial) {
    const std::size_t bytes = random() % 1500;
    const std::size_t from = random() % 100;
    const std::size_t to = random() % 100;
    const CopyHints hints{.claim_source = trial % 2 == 0, .bypass_cache = trial % 4 < 2};
    std::vector<std::byte> source(1700);
    for (std::byte& byte : source) byte = static_cast<std::byte>(1 + random() % 255);
    const std::vector<std::byte> original = source;
    std::vector<std::byte> destination(source.size());
    std::vector<std::byte> expected = destination;
    std::copy_n(&original[from], bytes, &expected[to]);

    copy_bytes(&destination[to], &source[from], bytes, hints);
    EXPECT_EQ(destination, expected);
    if (hints.claim_source) std::copy_n(&original[from], bytes, &source[from]);
    EXPECT_EQ(source, original);
  }
}

}  // namespace
}  // namespace plait
