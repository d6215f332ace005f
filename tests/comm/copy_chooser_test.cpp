#include "comm/copy_chooser.hpp"

#include <gtest/gtest.h>

#include "core/region.hpp"

namespace plait::comm {
namespace {

class Choosing : public testing::Test {
 protected:
  /// How many of `calls` copies go through the kernel, when the routes take these times.
  int single_copies(int calls, double staged, double single_copy, std::size_t bytes = mib) {
    int count = 0;
    for (int call = 0; call < calls; ++call) {
      const bool single = chooser_.wants_single_copy(CopyChooser::mail, bytes);
      chooser_.record(CopyChooser::mail, bytes, single, Seconds(single ? single_copy : staged));
      count += single ? 1 : 0;
    }
    return count;
  }

 private:
  CopyChooser::ByUseAndSize<CopyChooser::Costs> costs_{};
  CopyChooser chooser_{costs_};
};

TEST_F(Choosing, TriesBothRoutesFirst) { EXPECT_EQ(single_copies(2, 1, 9), 1); }

TEST_F(Choosing, WastesLittleOnTheSlowerRoute) {
  EXPECT_LE(single_copies(1000, 1, 2), 11);
  EXPECT_GE(single_copies(1000, 2, 1, 64 * mib), 989);
}

TEST_F(Choosing, FollowsAChange) {
  single_copies(100, 1, 2);
  EXPECT_GE(single_copies(100, 4, 2), 90);
  single_copies(100, 1, 2);
  EXPECT_LE(single_copies(100, 1, 2), 1);
}

TEST_F(Choosing, IgnoresOneSlowCopy) {
  single_copies(10, 1, 2);
  single_copies(1, 1000, 2);
  EXPECT_EQ(single_copies(50, 1, 2), 0);
}

TEST_F(Choosing, StagesSmallTensors) { EXPECT_EQ(single_copies(100, 2, 1, 64 * kib), 0); }

}  // namespace
}  // namespace plait::comm
