#include "codec/gpu_suite.hpp"

#include <random>

#include "plait/core/error.hpp"

namespace plait::test {

Bytes guarded(std::size_t bytes) { return Bytes(bytes + 2 * guard_bytes, guard_byte); }

Bytes without_guards(const Bytes& bytes) {
  const Bytes guard(guard_bytes, guard_byte);
  EXPECT_TRUE(same_bytes(std::span(bytes).first(guard_bytes), guard));
  EXPECT_TRUE(same_bytes(std::span(bytes).last(guard_bytes), guard));
  return {bytes.begin() + guard_bytes, bytes.end() - guard_bytes};
}

void GpuSuite::SetUp() {
  try {
    gpu = GetParam().open();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable) throw;
    GTEST_SKIP() << error.what();
  }
}

namespace {

void expect_same_as_cpu(Gpu& gpu, const Sample& sample, int shift) {
  SCOPED_TRACE(sample.describe());
  const Bytes stream = sample.compressed();
  EXPECT_TRUE(same_bytes(gpu.compress(sample, shift), stream));
  EXPECT_TRUE(same_bytes(gpu.decompress(stream, 0, sample.view().count()), decompressed(stream)));
}

bool is_refused(Gpu& gpu, const Bytes& stream, std::int64_t count) {
  try {
    gpu.decompress(stream, 0, count);
  } catch (const Error& error) {
    return error.code() == ErrorCode::corrupt_data;
  }
  return false;
}

TEST_P(GpuSuite, WritesAndReadsTheBytesOfTheCpu) {
  for (unsigned seed = 0; seed < 160 * GetParam().effort && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    expect_same_as_cpu(*gpu, random_sample(seed), seed % 5 == 0 ? 1 : 0);
  }
}

TEST_P(GpuSuite, PlacesManyChunks) {
  const std::int64_t effort = GetParam().effort;
  for (unsigned seed = 2; seed < 2 + effort && !HasFailure(); ++seed) {
    expect_same_as_cpu(*gpu, random_sample(seed, {7 * effort, 100, 200}), 0);
  }
}

TEST_P(GpuSuite, TakesEmptyAndLosslessArrays) {
  expect_same_as_cpu(*gpu, make_sample(DType::float32, {0, 5}, {}, ErrorBound::relative(0.1)), 0);
  Sample sample = random_sample(2, {70'000});
  sample.bound = ErrorBound::absolute(0);
  expect_same_as_cpu(*gpu, sample, 0);
}

TEST_P(GpuSuite, DecodesSlices) {
  for (unsigned seed = 0; seed < 40 * GetParam().effort && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    const Sample sample = random_sample(seed);
    const auto first = static_cast<std::int64_t>(random() % sample.view().count());
    const auto count = static_cast<std::int64_t>(1 + random() % (sample.view().count() - first));
    const Bytes stream = sample.compressed();
    const Bytes whole = decompressed(stream);
    const std::size_t size = info(sample.dtype).bytes;
    EXPECT_TRUE(same_bytes(gpu->decompress(stream, first, count),
                           std::span(whole).subspan(first * size, count * size)))
        << seed;
  }
}

TEST_P(GpuSuite, RefusesDamagedStreams) {
  for (unsigned seed = 0; seed < 40 * GetParam().effort; ++seed) {
    std::mt19937 random(seed);
    const Sample sample = random_sample(seed);
    Bytes stream = sample.compressed();
    const std::size_t reach =
        seed % 2 == 0 ? stream.size() : std::min<std::size_t>(stream.size(), 90);
    stream[random() % reach] ^= std::byte{1} << random() % 8;
    EXPECT_TRUE(is_refused(*gpu, stream, sample.view().count())) << seed;
  }
}

// Whether memory is safe shows in the guard bytes, and under the address sanitizer or
// compute-sanitizer.
TEST_P(GpuSuite, StaysInBoundsOnNonsenseWithRightChecksums) {
  const unsigned cases = 100 * GetParam().effort;
  unsigned refused = 0;
  for (unsigned seed = 0; seed < cases; ++seed) {
    const Sample sample = random_sample(seed);
    refused += is_refused(*gpu, forged(sample.compressed(), seed), sample.view().count()) ? 1 : 0;
  }
  EXPECT_GT(refused, cases / 4);
  expect_same_as_cpu(*gpu, random_sample(2), 0);
}

}  // namespace
}  // namespace plait::test
