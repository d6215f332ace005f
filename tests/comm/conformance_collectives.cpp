#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numeric>
#include <thread>

#include "comm/conformance.hpp"

namespace plait::conformance {
namespace {

template <class Body>
void for_each_case(const Communicator& comm, Body body) {
  int root = 0;
  for (const std::size_t count : sizes(comm)) {
    for (const Storage storage : storages(comm)) body(count, storage, ++root % comm.size());
  }
}

/// Some parts are empty and some tiny, so senders take different routes in one call.
std::size_t uneven(std::size_t count, int from, int to) {
  return std::array<std::size_t, 4>{count, 3, count / 2, 0}[(from + 3 * to) % 4];
}

struct List {
  std::vector<Floats> tensors;
  std::vector<TensorView> views;

  template <class Make>
  List(int ranks, Make make) {
    for (int rank = 0; rank < ranks; ++rank)
      views.push_back(tensors.emplace_back(make(rank)).view());
  }
};

CONFORMANCE(allreduce_sums) {
  for_each_case(comm, [&](std::size_t count, Storage storage, int /*root*/) {
    const Floats in(count, storage, sent(comm.rank()));
    const Floats out(count, storage);
    comm.allreduce(in.view(), out.view());
    EXPECT_TRUE(out.holds(summed(comm.size())));
    EXPECT_TRUE(in.holds(sent(comm.rank())));
    comm.allreduce(in.view());
    EXPECT_TRUE(in.holds(summed(comm.size())));
  });
}

CONFORMANCE(reduce_changes_only_the_root) {
  for_each_case(comm, [&](std::size_t count, Storage storage, int root) {
    const Floats tensor(count, storage, sent(comm.rank()));
    comm.reduce(tensor.view(), tensor.view(), root);
    EXPECT_TRUE(tensor.holds(comm.rank() == root ? summed(comm.size()) : sent(comm.rank())));
  });
}

CONFORMANCE(broadcast_copies) {
  for_each_case(comm, [&](std::size_t count, Storage storage, int root) {
    const Floats tensor(count * comm.size(), storage, sent(comm.rank()));
    comm.broadcast(tensor.view(), root);
    EXPECT_TRUE(tensor.holds(sent(root)));
  });
}

CONFORMANCE(gathers_take_uneven_parts) {
  for_each_case(comm, [&](std::size_t count, Storage storage, int root) {
    const Floats in(uneven(count, comm.rank(), 0), storage, sent(comm.rank()));
    const auto blank = [&](int rank) { return Floats(uneven(count, rank, 0), storage); };
    const List everywhere(comm.size(), blank);
    const List at_root(comm.size(), blank);
    comm.allgather(in.view(), everywhere.views);
    comm.gather(in.view(), at_root.views, root);
    for (int rank = 0; rank < comm.size(); ++rank) {
      EXPECT_TRUE(everywhere.tensors[rank].holds(sent(rank)));
      EXPECT_TRUE(at_root.tensors[rank].holds(comm.rank() == root ? sent(rank) : nullptr));
    }
  });
}

CONFORMANCE(scatters_take_uneven_parts) {
  for_each_case(comm, [&](std::size_t count, Storage storage, int root) {
    const List in(comm.size(), [&](int to) {
      return Floats(uneven(count, 0, to), storage, sent(comm.rank(), to));
    });
    const Floats out(uneven(count, 0, comm.rank()), storage);
    comm.scatter(in.views, out.view(), root);
    EXPECT_TRUE(out.holds(sent(root, comm.rank())));
    comm.reduce_scatter(in.views, out.view());
    EXPECT_TRUE(out.holds(summed(comm.size(), comm.rank())));
  });
}

CONFORMANCE(alltoall_takes_uneven_parts) {
  for_each_case(comm, [&](std::size_t count, Storage storage, int /*root*/) {
    const List in(comm.size(), [&](int to) {
      return Floats(uneven(count, comm.rank(), to), storage, sent(comm.rank(), to));
    });
    const List out(comm.size(),
                   [&](int from) { return Floats(uneven(count, from, comm.rank()), storage); });
    comm.alltoall(in.views, out.views);
    for (int from = 0; from < comm.size(); ++from) {
      EXPECT_TRUE(out.tensors[from].holds(sent(from, comm.rank())));
    }
  });
}

CONFORMANCE(repeated_copies_try_each_route) {
  constexpr std::size_t count = 40'000;
  for (int round = 0; round < (comm.engine().empty() ? 16 : 1); ++round) {
    const Floats in(count, Storage::plain, sent(comm.rank(), round));
    const List all(comm.size(), [](int /*rank*/) { return Floats(count, Storage::plain); });
    comm.allgather(in.view(), all.views);
    for (int rank = 0; rank < comm.size(); ++rank) {
      EXPECT_TRUE(all.tensors[rank].holds(sent(rank, round)));
    }
    const Floats out(count, Storage::plain);
    comm.allreduce(in.view(), out.view());
    EXPECT_TRUE(out.holds(summed(comm.size(), round)));
    const Work sending = comm.isend(in.view(), (comm.rank() + 1) % comm.size());
    const int left = comm.recv(out.view(), (comm.rank() + comm.size() - 1) % comm.size());
    sending.wait();
    EXPECT_TRUE(out.holds(sent(left, round)));
  }
}

CONFORMANCE(inputs_and_outputs_may_overlap) {
  for (const std::size_t count : {std::size_t{5}, sizes(comm).back()}) {
    const auto parts = [&](const std::function<Values(int)>& part) -> Values {
      std::vector<Values> each(comm.size());
      for (int rank = 0; rank < comm.size(); ++rank) each[rank] = part(rank);
      return [=](std::size_t i) { return each[i / count](i % count); };
    };
    const Values outgoing = parts([&](int to) { return sent(comm.rank(), to); });
    const auto part_of = [&](const Floats& whole, std::size_t first) {
      return TensorView(static_cast<float*>(whole.view().data()) + first, count);
    };
    const Floats swapped(count * comm.size(), Storage::resident, outgoing);
    comm.alltoall(swapped.view(), swapped.view());
    EXPECT_TRUE(swapped.holds(parts([&](int from) { return sent(from, comm.rank()); })));

    for (const int place : {comm.rank(), 0}) {
      const Floats whole(count * comm.size(), Storage::plain, outgoing);
      const TensorView part = part_of(whole, place * count);
      comm.reduce_scatter(whole.view(), part);
      comm.allgather(part, whole.view());
      EXPECT_TRUE(whole.holds(parts([&](int rank) { return summed(comm.size(), rank); })));
    }
    const Floats shifted(count + 1, Storage::plain, sent(comm.rank()));
    comm.allreduce(part_of(shifted, 0), part_of(shifted, 1));
    const Values sum = summed(comm.size());
    EXPECT_TRUE(
        shifted.holds([&](auto i) { return i == 0 ? value(comm.rank(), 0, 0) : sum(i - 1); }));
  }
}

CONFORMANCE(expanded_tensors_are_right_or_refused) {
  const auto expanded = [](int& element) {
    return TensorView(&element, DType::int32, std::array<std::int64_t, 1>{50'000},
                      std::array<std::int64_t, 1>{0});
  };
  int element = 1;
  comm.allreduce(expanded(element));
  EXPECT_EQ(element, comm.size());
  std::vector<int> different(50'000);
  std::iota(different.begin(), different.end(), 0);
  EXPECT_THAT([&] { comm.allreduce(different, expanded(element)); },
              FailsWith(ErrorCode::invalid_argument, "expanded"));
}

template <class T>
void expect_reduced(const Communicator& comm, T own, ReduceOp op, T expected,
                    DType dtype = dtype_of<T>()) {
  for (const std::int64_t count : {3, 70'001}) {
    std::vector<T> values(count, own);
    comm.allreduce({values.data(), dtype, count}, op);
    EXPECT_EQ(std::ranges::count(values, expected), count)
        << name(op.kind) << " of " << info(dtype).name;
  }
}

CONFORMANCE(every_op_has_its_meaning) {
  const int rank = comm.rank();
  const int n = comm.size();
  expect_reduced<double>(comm, rank, Op::avg, (n - 1) / 2.0);
  expect_reduced<std::int8_t>(comm, static_cast<std::int8_t>(-120 + rank), Op::avg,
                              static_cast<std::int8_t>((-120 * n + n * (n - 1) / 2) / n));
  expect_reduced<std::uint16_t>(comm, 0x7BFF, Op::avg, 0x7BFF, DType::float16);
  expect_reduced<std::int64_t>(comm, 2, Op::product, std::int64_t{1} << n);
  expect_reduced<std::int16_t>(comm, static_cast<std::int16_t>(-rank), Op::min,
                               static_cast<std::int16_t>(1 - n));
  expect_reduced<std::uint32_t>(comm, ~0U - rank, Op::max, ~0U);
  expect_reduced<int>(comm, 1 << rank, Op::bor, (1 << n) - 1);
  expect_reduced<int>(comm, ~(1 << rank), Op::band, ~((1 << n) - 1));
  expect_reduced<int>(comm, 5, Op::bxor, n % 2 * 5);
  expect_reduced<std::uint8_t>(comm, 1, Op::sum, 1, DType::boolean);
  expect_reduced<float>(comm, 3, {Op::premul_sum, rank + 0.5}, 1.5F * static_cast<float>(n * n));
  const std::array<std::complex<float>, 4> powers{{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};
  expect_reduced(comm, powers[1], Op::product, powers[n % 4]);

  std::vector<float> values(50'000, rank == n / 2 ? NAN : 1);
  comm.allreduce(values, Op::max);
  EXPECT_TRUE(std::ranges::all_of(values, [](float result) { return std::isnan(result); }));
}

CONFORMANCE(every_rank_gets_the_same_bits) {
  const auto noisy = [](int rank) {
    return [=](std::size_t i) {
      return std::sin(value(rank, 0, i)) * std::exp2(value(0, rank, i) / 50);
    };
  };
  for_each_case(comm, [&](std::size_t count, Storage storage, int /*root*/) {
    if (count > 30'000) return;
    const Floats tensor(count, storage, noisy(comm.rank()));
    comm.allreduce(tensor.view());
    std::vector<float> reference(count);
    if (comm.engine().empty()) {
      for (int rank = 0; rank < comm.size(); ++rank) {
        for (std::size_t i = 0; i < count; ++i) reference[i] += noisy(rank)(i);
      }
    } else {
      comm.scatter(std::vector(comm.size(), tensor.view()), reference, 0);
    }
    EXPECT_TRUE(tensor.holds([&](std::size_t i) { return reference[i]; }));
  });
}

CONFORMANCE(started_calls_keep_their_order) {
  std::vector<Floats> tensors;
  std::vector<Work> works;
  for (const std::size_t count : sizes(comm)) {
    const TensorView view = tensors.emplace_back(count, Storage::plain, sent(comm.rank())).view();
    works.push_back(comm.start(Collective::broadcast(view, 0)));
    works.push_back(comm.start(Collective::allreduce(view, view)));
  }
  int from_callback = 1;
  works.back().then([&](const std::exception_ptr& error) {
    EXPECT_FALSE(error);
    comm.allreduce({&from_callback, 1});
  });
  // Only the background thread can make this true.
  while (!works.front().done()) std::this_thread::yield();
  comm.barrier();
  EXPECT_TRUE(std::ranges::all_of(works, &Work::done));
  EXPECT_EQ(from_callback, comm.size());
  for (const Floats& tensor : tensors) {
    EXPECT_TRUE(
        tensor.holds([&](auto i) { return value(0, 0, i) * static_cast<float>(comm.size()); }));
  }
}

CONFORMANCE(split_makes_independent_groups) {
  const int color = comm.rank() == 2 ? -1 : comm.rank() % 2;
  const auto part = comm.split(color, -comm.rank());
  ASSERT_EQ(part.has_value(), color >= 0);
  if (part) {
    std::vector<int> expected;
    for (int rank = comm.size() - 1; rank >= 0; --rank) {
      if (rank != 2 && rank % 2 == color) expected.push_back(rank);
    }
    const int own = comm.rank();
    std::vector<int> members(part->size());
    part->allgather({&own, 1}, members);
    EXPECT_EQ(members, expected);
  }
  comm.barrier();
  EXPECT_LE(comm.staging_bytes(), 8 << 20);
}

}  // namespace
}  // namespace plait::conformance
