#include <set>
#include <thread>

#include "comm/conformance.hpp"

namespace plait::conformance {
namespace {

int right(const Communicator& comm) { return (comm.rank() + 1) % comm.size(); }
int left(const Communicator& comm) { return (comm.rank() + comm.size() - 1) % comm.size(); }

CONFORMANCE(messages_go_round_a_ring) {
  for (const std::size_t count : sizes(comm)) {
    for (const Storage storage : storages(comm)) {
      const Floats out(count, storage, sent(comm.rank()));
      const Floats in(count, storage);
      const Work sending = comm.isend(out.view(), right(comm), 7);
      EXPECT_EQ(comm.recv(in.view(), left(comm), 7), left(comm));
      sending.wait();
      EXPECT_TRUE(in.holds(sent(left(comm))));
    }
  }
}

CONFORMANCE(tags_choose_and_order_holds) {
  std::vector<Floats> outgoing;
  std::vector<Work> sends;
  for (const int tag : {1, 2, 3}) {
    for (const std::size_t count : sizes(comm)) {
      const Floats& tensor = outgoing.emplace_back(count, Storage::plain, sent(comm.rank(), tag));
      sends.push_back(comm.isend(tensor.view(), right(comm), tag));
    }
  }
  for (const int tag : {3, 1, 2}) {
    for (const std::size_t count : sizes(comm)) {
      const Floats in(count, Storage::plain);
      comm.recv(in.view(), left(comm), tag);
      EXPECT_TRUE(in.holds(sent(left(comm), tag)));
    }
  }
  for (const Work& send : sends) send.wait();
}

CONFORMANCE(any_source_names_the_sender) {
  for (const std::size_t count : {std::size_t{2}, sizes(comm).back()}) {
    const auto tag = static_cast<std::int64_t>(count) << 32;
    const Floats own(count, Storage::plain, sent(comm.rank()));
    if (comm.rank() != 0) comm.send(own.view(), 0, tag);
    std::set<int> senders;
    for (int i = 1; comm.rank() == 0 && i < comm.size(); ++i) {
      const Work receive = comm.irecv(own.view(), any_source, tag);
      receive.wait();
      EXPECT_TRUE(own.holds(sent(receive.source())));
      EXPECT_TRUE(senders.insert(receive.source()).second);
    }
  }
}

CONFORMANCE(messages_move_while_ranks_are_in_a_collective) {
  const Floats out(sizes(comm).back(), Storage::plain, sent(comm.rank()));
  const Floats in(sizes(comm).back(), Storage::plain);
  std::atomic<bool> arrived = false;
  const Work receive = comm.irecv(in.view(), left(comm));
  receive.then([&](const std::exception_ptr&) { arrived = true; });
  comm.send(out.view(), right(comm));
  comm.barrier();
  while (!arrived) std::this_thread::yield();
  receive.wait();
  EXPECT_TRUE(in.holds(sent(left(comm))));
}

CONFORMANCE(a_short_wait_leaves_the_call_going) {
  int got = -1;
  const int own = comm.rank();
  const Work receive = comm.irecv({&got, 1}, left(comm), 9);
  EXPECT_THAT([&] { receive.wait(Seconds(0.001)); }, FailsWith(ErrorCode::timeout, "goes on"));
  comm.barrier();
  comm.send({&own, 1}, right(comm), 9);
  receive.wait();
  EXPECT_EQ(got, left(comm));
}

}  // namespace
}  // namespace plait::conformance
