#include "comm/conformance.hpp"

namespace plait::conformance {
namespace {

CONFORMANCE(disagreeing_ranks_receive_nothing) {
  for (const std::size_t count : {std::size_t{4}, std::size_t{100'000}}) {
    const Floats in(count, Storage::plain, sent(comm.rank()));
    const Floats out(count, Storage::plain);
    const Floats longer(count + 1, Storage::plain);
    const auto mismatch = [&](const std::string& text, const auto& calls) {
      expect_failure(comm, ErrorCode::mismatch, text, calls);
      EXPECT_TRUE(out.holds({}) && longer.holds({})) << text;
    };
    mismatch("float32\\[" + std::to_string(count + 1), [&](const Communicator& group, bool odd) {
      group.allreduce(odd ? longer.view() : out.view());
    });
    mismatch("op=max", [&](const Communicator& group, bool odd) {
      group.start(Collective::allreduce(in.view(), out.view(), odd ? Op::max : Op::sum)).wait();
    });
    if (count > 4) continue;
    mismatch("int32\\[4\\], root=0", [&](const Communicator& group, bool odd) {
      group.broadcast({out.view().data(), odd ? DType::int32 : DType::float32, 4}, 0);
    });
    mismatch("root=0.*root=[1-9]", [&](const Communicator& group, bool odd) {
      group.broadcast(out.view(), odd ? group.rank() : 0);
    });
    mismatch("allreduce.*barrier", [&](const Communicator& group, bool odd) {
      if (!odd) group.allreduce(in.view(), out.view());
    });
    mismatch("rank 0 passed float32\\[4\\].*expected float32\\[5\\]",
             [&](const Communicator& group, bool odd) {
               const Floats& part = group.rank() == 0 ? in : odd ? longer : out;
               group.scatter(std::vector(group.size(), in.view()), part.view(), 0);
             });
    mismatch("rank 0 sent float32\\[4\\].*expected float32\\[5\\]",
             [&](const Communicator& group, bool odd) {
               if (group.rank() == 0) group.send(in.view(), group.size() - 1);
               if (odd) group.recv(longer.view(), 0);
             });
  }
}

CONFORMANCE(abort_reaches_every_rank) {
  expect_failure(comm, ErrorCode::aborted, "aborted the group: enough",
                 [](const Communicator& group, bool odd) {
                   if (odd) group.abort("enough");
                 });
}

CONFORMANCE(bad_arguments_leave_the_group_usable) {
  std::vector<float> values(comm.size() + 1);
  const std::vector<float> constant(3);
  const auto invalid = ErrorCode::invalid_argument;
  EXPECT_THAT([&] { comm.broadcast(values, comm.size()); }, FailsWith(invalid, "root"));
  EXPECT_THAT([&] { comm.allreduce(constant); }, FailsWith(invalid, "read-only"));
  EXPECT_THAT([&] { comm.allreduce(constant, values, Op::bor); }, testing::Throws<Error>());
  EXPECT_THAT([&] { comm.allreduce(values, Op::bxor); },
              FailsWith(ErrorCode::invalid_type, "bxor"));
  EXPECT_THAT([&] { comm.alltoall({values, std::vector<std::int64_t>(comm.size(), -1)}, values); },
              FailsWith(invalid, "counts"));
  EXPECT_THAT([&] { comm.send(values, -1); }, FailsWith(invalid, "destination"));
  EXPECT_THAT([&] { comm.set_timeout(Seconds(0)); }, FailsWith(invalid, "positive"));
  comm.barrier();
  EXPECT_FALSE(comm.failure());
}

}  // namespace
}  // namespace plait::conformance
