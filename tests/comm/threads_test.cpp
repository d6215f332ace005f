#include <latch>

#include "comm/conformance.hpp"
#include "comm/thread_ranks.hpp"

namespace plait::conformance {
namespace {

using Hosts = std::vector<int>;

class Layout : public testing::TestWithParam<Hosts> {};

TEST_P(Layout, Conforms) { run_on_threads(GetParam(), run_all); }

INSTANTIATE_TEST_SUITE_P(OneHost, Layout, testing::Values(Hosts(1), Hosts(2), Hosts(3), Hosts(5)));
INSTANTIATE_TEST_SUITE_P(SeveralHosts, Layout,
                         testing::Values(Hosts{0, 1}, Hosts{0, 1, 2, 3}, Hosts{0, 1, 0, 2, 1, 0}));

TEST(Scale, NoRankReadsMoreThanTwiceTheTensor) {
#ifdef __SANITIZE_THREAD__
  const auto rank_counts = {8};
#else
  const auto rank_counts = {8, 32, 128};
#endif
  for (const int ranks : rank_counts) {
    run_on_threads(Hosts(ranks), [&](const Communicator& comm) {
      constexpr std::size_t count = 1 << 16;
      for (const Storage storage : {Storage::plain, Storage::resident}) {
        const Floats tensor(count, storage, [](std::size_t i) { return value(0, 0, i); });
        const std::uint64_t before = comm.traffic().host_read;
        comm.allreduce(tensor.view());
        EXPECT_LE(comm.traffic().host_read - before, 2 * count * sizeof(float));
        EXPECT_TRUE(
            tensor.holds([&](auto i) { return value(0, 0, i) * static_cast<float>(ranks); }));
      }
      EXPECT_LE(comm.staging_bytes(), 8 << 20);
    });
  }
}

void expect_timeout_naming(const Hosts& hosts, int late, const std::string& text) {
  std::latch others(std::ssize(hosts) - 1);
  run_on_threads(hosts, [&](const Communicator& comm) {
    if (comm.rank() == late) return others.wait();
    comm.set_timeout(Seconds(0.2));
    EXPECT_THAT([&] { comm.barrier(); }, FailsWith(ErrorCode::timeout, text));
    others.count_down();
  });
}

TEST(Timeout, NamesTheLateRank) {
  expect_timeout_naming({0, 0, 0}, 1, "waiting for rank 1$");
  expect_timeout_naming({0, 0, 1}, 2, "waiting for rank 2 on another host");
  expect_timeout_naming({0, 1, 1}, 2, "waiting for ranks? (1, )?2");
}

TEST(Leaving, FailsOnlyTheCallsThatNeedTheRank) {
  run_on_threads(Hosts(3), [](const Communicator& comm) {
    int token = comm.rank();
    comm.broadcast({&token, 1}, 2);
    EXPECT_EQ(token, 2);
    if (comm.rank() == 2) return;
    EXPECT_THAT([&] { comm.recv({&token, 1}, 2); }, FailsWith(ErrorCode::peer_lost, "rank 2 left"));
    comm.send({&token, 1}, 1 - comm.rank());
    comm.recv({&token, 1}, 1 - comm.rank());
    EXPECT_THAT([&] { comm.barrier(); }, FailsWith(ErrorCode::peer_lost, "rank 2 left"));
  });
}

TEST(Close, FinishesSendsAndCancelsReceives) {
  run_on_threads(Hosts(2), [](const Communicator& comm) {
    const Floats tensor(1 << 18, Storage::plain, sent(comm.rank()));
    if (comm.rank() == 1) {
      comm.recv(tensor.view(), 0);
      EXPECT_TRUE(tensor.holds(sent(0)));
      return;
    }
    int never = 0;
    const Work receive = comm.irecv({&never, 1}, 0);
    const Work send = comm.isend(tensor.view(), 1);
    comm.close();
    EXPECT_TRUE(send.done() && !send.error());
    EXPECT_THAT([&] { receive.wait(); }, FailsWith(ErrorCode::aborted, "closed"));
    EXPECT_THAT([&] { comm.barrier(); }, FailsWith(ErrorCode::aborted, "closed"));
  });
}

}  // namespace
}  // namespace plait::conformance
