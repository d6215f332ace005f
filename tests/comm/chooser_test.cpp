#include "comm/chooser.hpp"

#include <gmock/gmock.h>

#include "core/region.hpp"

namespace plait::comm {
namespace {

using testing::ElementsAre;

class Choosing : public testing::Test {
 protected:
  using Times = std::array<double, 3>;

  /// How many of the calls go each way, when the ways take these times.
  std::array<int, 3> run(int calls, Times times, std::size_t bytes = mib, bool kernel = true) {
    std::array<int, 3> counts{};
    for (int call = 0; call < calls; ++call) {
      const Way way = chooser_.choose(Chooser::mail, bytes, kernel);
      chooser_.record(Chooser::mail, bytes, way, Seconds(times[static_cast<int>(way)]));
      ++counts[static_cast<int>(way)];
    }
    return counts;
  }

 private:
  Chooser::ByUseAndSize<Chooser::Costs> costs_{};
  Chooser chooser_{costs_};
};

TEST_F(Choosing, SparesTheFirstCallsAndThenTriesEveryWay) {
  EXPECT_THAT(run(8, {1, 9, 9}), ElementsAre(8, 0, 0));
  EXPECT_THAT(run(12, {1, 9, 9}), ElementsAre(8, 2, 2));
}

TEST_F(Choosing, StartsANewSizeWithWhatWasBest) {
  run(30, {2, 1, 3});
  EXPECT_EQ(run(8, {2, 1, 3}, 64 * mib)[1], 8);
}

TEST_F(Choosing, WastesLittleOnSlowerWays) {
  EXPECT_GE(run(2000, {1, 2, 2})[0], 1940);
  EXPECT_GE(run(2000, {2, 2, 1}, 64 * mib)[2], 1940);
}

TEST_F(Choosing, FollowsAChange) {
  run(500, {1, 2, 3});
  EXPECT_GE(run(100, {4, 2, 3})[1], 85);
  run(300, {1, 2, 3});
  EXPECT_GE(run(100, {1, 2, 3})[0], 95);
}

TEST_F(Choosing, SoonForgivesAColdStart) {
  run(8, {10, 2, 3});
  run(60, {1, 2, 3});
  EXPECT_GE(run(20, {1, 2, 3})[0], 15);
}

TEST_F(Choosing, IgnoresOneSlowCall) {
  run(500, {1, 2, 3});
  run(1, {1000, 1000, 1000});
  EXPECT_GE(run(20, {1, 2, 3})[0], 16);
}

TEST_F(Choosing, KeepsToWhatIsAllowed) {
  EXPECT_EQ(run(100, {3, 2, 1}, 16 * kib)[0], 100);
  EXPECT_EQ(run(100, {3, 2, 1}, mib, false)[2], 0);
}

}  // namespace
}  // namespace plait::comm
