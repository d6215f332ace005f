#include <algorithm>
#include <cmath>
#include <limits>

#include "comm/conformance.hpp"

namespace plait::conformance {
namespace {

constexpr double bound = 0.25;
constexpr Compression lossy{ErrorBound::absolute(bound)};

/// Several windows, unless a sanitizer makes that slow.
std::size_t many(const Communicator& comm) { return sizes(comm).back() * comm.size() / 3; }

std::vector<float> values_of(const Floats& tensor) {
  const TensorView view = tensor.view();
  const std::int64_t step = view.axes()[0].stride / static_cast<std::int64_t>(sizeof(float));
  std::vector<float> values(view.count());
  for (std::int64_t i = 0; i < view.count(); ++i)
    values[i] = static_cast<float*>(view.data())[i * step];
  return values;
}

/// Also checks that every rank has the same bits.
void expect_near(const Communicator& comm, const Floats& tensor, const Values& exact,
                 double error) {
  const std::vector<float> values = values_of(tensor);
  double worst = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double difference = std::abs(double{values[i]} - exact(i));
    if (!(difference <= worst)) worst = difference;
  }
  EXPECT_LE(worst, comm.engine().empty() ? 0 : error);
  std::vector<float> of_first = values;
  comm.broadcast(of_first, 0);
  EXPECT_TRUE(tensor.holds([&](std::size_t i) { return of_first[i]; }));
}

/// What crosses between hosts during `call`, from all ranks.
std::uint64_t bytes_sent(const Communicator& comm, const std::function<void()>& call) {
  const std::uint64_t before = comm.traffic().engine_sent;
  call();
  std::uint64_t sent = comm.traffic().engine_sent - before;
  comm.allreduce({&sent, 1});
  return sent;
}

CONFORMANCE(compressed_sums_keep_their_bound) {
  const int n = comm.size();
  for (const Storage storage : {Storage::plain, storages(comm).back()}) {
    const Floats in(many(comm), storage, sent(comm.rank()));
    const Floats out(many(comm), storage);
    const auto plain = bytes_sent(comm, [&] { comm.allreduce(in.view(), out.view()); });
    const auto coded =
        bytes_sent(comm, [&] { comm.allreduce(in.view(), out.view(), Op::sum, lossy); });
    EXPECT_LE(coded, plain / 2);
    expect_near(comm, out, summed(n), n * bound);
    EXPECT_TRUE(in.holds(sent(comm.rank())));
  }
  // The values lie from 0 to 1008, and only the last rank's are scaled to reach that far.
  const auto weight = [n](int rank) { return rank == n - 1 ? 1.0F : 0.0F; };
  const Floats scaled(many(comm), Storage::plain, [&](auto i) {
    return weight(comm.rank()) * value(0, 0, i) * static_cast<float>(n);
  });
  comm.allreduce(scaled.view(), scaled.view(), Op::avg, {ErrorBound::relative(1e-3), Level::fast});
  expect_near(comm, scaled, sent(0), 1.009 * n);
}

CONFORMANCE(compression_carries_what_fits_no_grid) {
  std::vector<float> values(30'000, 0.3F);
  if (comm.rank() == 0) values[5] = NAN;
  if (comm.rank() == comm.size() - 1) values[20'000] = -std::numeric_limits<float>::infinity();
  if (comm.rank() == comm.size() / 2) values[29'999] = 3e38F;
  comm.allreduce(values, values, Op::sum, {ErrorBound::absolute(1e-3)});
  EXPECT_TRUE(std::isnan(values[5]));
  EXPECT_EQ(values[20'000], -std::numeric_limits<float>::infinity());
  EXPECT_EQ(values[29'999], 3e38F);
  EXPECT_NEAR(values[6], 0.3 * comm.size(), 1e-3 * comm.size());

  std::vector<std::int64_t> whole(20'000, comm.rank() + (std::int64_t{1} << 55));
  comm.allreduce(whole, whole, Op::avg, {ErrorBound::absolute(0)});
  EXPECT_THAT(whole, testing::Each((comm.size() - 1) / 2 + (std::int64_t{1} << 55)));
}

CONFORMANCE(error_feedback_delivers_what_is_below_the_bound) {
  constexpr int calls = 12;
  std::vector<float> residual(20'000);
  Compression with_feedback = lossy;
  with_feedback.residual = std::as_writable_bytes(std::span(residual));
  double total = 0;
  for (int call = 0; call < calls; ++call) {
    std::vector<float> values(residual.size(), 0.125F);
    values[0] = call == 0 ? std::numeric_limits<float>::infinity() : 1;
    comm.allreduce(values, values, Op::sum, with_feedback);
    EXPECT_EQ(std::isfinite(values[0]), call != 0);
    total += values.back();
  }
  EXPECT_NEAR(total, calls * 0.125 * comm.size(), bound * comm.size());
}

CONFORMANCE(compressed_copies_keep_their_bound) {
  const int last = comm.size() - 1;
  for (const Storage storage : {Storage::plain, storages(comm).back()}) {
    const Floats tensor(many(comm), storage, sent(comm.rank()));
    EXPECT_LE(bytes_sent(comm, [&] { comm.broadcast(tensor.view(), last, lossy); }),
              tensor.view().bytes() / 2 * std::ranges::max(comm.hosts()));
    expect_near(comm, tensor, sent(last), bound);

    const std::size_t part = many(comm) / comm.size();
    const Floats in(part, storage, sent(comm.rank()));
    const Floats all(part * comm.size(), storage);
    comm.allgather(in.view(), all.view(), lossy);
    expect_near(
        comm, all, [&](auto i) { return value(static_cast<int>(i / part), 0, i % part); }, bound);

    const Floats message(many(comm), storage, sent(comm.rank()));
    std::optional<Work> sending;
    if (comm.rank() == last) sending = comm.isend(message.view(), 0, 0, lossy);
    if (comm.rank() == 0) comm.recv(tensor.view(), last);
    if (sending) sending->wait();
    comm.broadcast(tensor.view(), 0);
    expect_near(comm, tensor, sent(last), bound);
  }
}

CONFORMANCE(bad_compression_is_refused) {
  std::vector<float> values(30'000);
  std::vector<int> whole(4);
  const auto invalid = ErrorCode::invalid_argument;
  EXPECT_THAT([&] { comm.allreduce(values, values, Op::max, lossy); }, FailsWith(invalid, "sum"));
  EXPECT_THAT([&] { comm.broadcast(whole, 0, lossy); },
              FailsWith(ErrorCode::invalid_type, "int32"));
  EXPECT_THAT([&] { comm.send(values, 0, 0, {}, Compression{ErrorBound::relative(-1)}); },
              FailsWith(invalid, "rel_error"));
  const Compression short_residual{lossy.bound, Level::small,
                                   std::as_writable_bytes(std::span(whole))};
  EXPECT_THAT([&] { comm.allreduce(values, values, Op::sum, short_residual); },
              FailsWith(invalid, "residual"));

  expect_failure(comm, ErrorCode::mismatch, "compressed", [&](const Communicator& group, bool odd) {
    odd ? group.allreduce(values) : group.allreduce(values, values, Op::sum, lossy);
  });
  // Threads that only play at being hosts are one host again after a split.
  if (comm.split(0).value().engine().empty()) return;
  expect_failure(comm, ErrorCode::mismatch, "rel_error=0.25 and some max_error=0.25",
                 [&](const Communicator& group, bool odd) {
                   group.allreduce(values, values, Op::sum, {{bound, odd}});
                 });
}

}  // namespace
}  // namespace plait::conformance
