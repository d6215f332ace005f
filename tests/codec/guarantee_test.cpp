#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cfenv>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>

#include "codec/reference_decoder.hpp"
#include "codec/samples.hpp"

namespace plait::test {
namespace {

void expect_round_trip(const Sample& sample) {
  SCOPED_TRACE(sample.describe());
  const Bytes stream = sample.compressed();
  const Bytes decoded = decompressed(stream);
  const double bound =
      sample.bound.is_relative ? Compressed(stream).max_error() : sample.bound.value;
  EXPECT_TRUE(keeps_bound(sample, decoded, bound));
  EXPECT_TRUE(same_bytes(reference_decode(stream), decoded));
  EXPECT_LE(stream.size(), max_compressed_bytes(sample.view()));
}

TEST(Guarantee, HoldsForRandomArraysAndTheReferenceDecoderAgrees) {
  for (unsigned seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    expect_round_trip(random_sample(seed));
  }
}

TEST(Guarantee, HoldsForEverySixteenBitValue) {
  std::vector<std::uint16_t> all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  const auto bytes = std::as_bytes(std::span(all));
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    for (const double bound :
         {1e-300, 1e-39, 3e-8, 1e-4, 0x1p-10, 0.7, 16.0, 2e4, 1e5, 1e38, 1e300}) {
      expect_round_trip(
          {dtype, {1 << 16}, {bytes.begin(), bytes.end()}, ErrorBound::absolute(bound)});
    }
  }
}

TEST(Guarantee, HoldsWhereTheNearestPointOfTheGridOverflows) {
  for (const auto& [dtype, greatest] :
       {std::pair{DType::float16, 65504.0}, {DType::bfloat16, 0x1.fep127}}) {
    const std::vector<double> values(64, greatest);
    for (const double share : {0.5, 0.1, 0.01}) {
      expect_round_trip(make_sample(dtype, {64}, values, ErrorBound::absolute(greatest * share)));
    }
  }
}

TEST(Guarantee, HoldsBetweenTwoPointsOfTheGrid) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const double bound : {0.5, 1e-4, 3e-37}) {
      std::vector<double> values;
      for (const double step : {2 * bound, 2 * bound * (1 - 0x1p-12)}) {
        for (int below = 0; below < 1'000'000'000; below += 1 + below / 10) {
          const double code = below + 0.5;
          for (int ulps = -4; ulps <= 4; ++ulps) {
            values.push_back(code * step *
                             (1 + std::ldexp(ulps, dtype == DType::float32 ? -24 : -53)));
          }
        }
      }
      expect_round_trip(
          make_sample(dtype, {std::ssize(values)}, values, ErrorBound::absolute(bound)));
    }
  }
}

TEST(Guarantee, HoldsForEmptyArrays) {
  for (const auto& shape :
       std::vector<std::vector<std::int64_t>>{{0}, {0, 64}, {40, 0, 64}, {64, 64, 0}}) {
    for (const ErrorBound bound :
         {ErrorBound::absolute(0), ErrorBound::absolute(1), ErrorBound::relative(1)}) {
      const Sample sample = make_sample(DType::float32, shape, {}, bound);
      expect_round_trip(sample);
      const Bytes stream = sample.compressed();
      EXPECT_TRUE(std::ranges::equal(Compressed(stream).shape(), shape));
    }
  }
}

TEST(Guarantee, DoesNotDependOnTheCallersRoundingMode) {
  const Sample sample = random_sample(2, {5000});
  const Bytes stream = sample.compressed();
  const Bytes decoded = decompressed(stream);
  std::fesetround(FE_UPWARD);
  const Bytes stream_upward = sample.compressed();
  const Bytes decoded_upward = decompressed(stream);
  const int mode_afterwards = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(same_bytes(stream_upward, stream));
  EXPECT_TRUE(same_bytes(decoded_upward, decoded));
  EXPECT_EQ(mode_afterwards, FE_UPWARD);
}

TEST(RelativeBound, IsAShareOfTheFiniteRange) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  for (const DType dtype : float_types) {
    std::vector<double> values(4099, 1);
    values[7] = -infinity;
    values[8] = std::nan("");
    values[100] = -2;
    values.back() = 6;
    const Bytes stream =
        make_sample(dtype, {4099}, values, ErrorBound::relative(0.125)).compressed();
    EXPECT_EQ(Compressed(stream).max_error(), 1);
  }
}

TEST(RelativeBound, KeepsAConstantArrayExactAndSmall) {
  for (const DType dtype : float_types) {
    const std::vector<double> values(1 << 14, -0.3);
    const Sample sample = make_sample(dtype, {1 << 14}, values, ErrorBound::relative(0.1));
    EXPECT_TRUE(same_bytes(decompressed(sample.compressed()), sample.bytes));
    EXPECT_LT(sample.compressed().size(), sample.bytes.size() / 50);
  }
}

TEST(Growth, IsAtMostOnePercentAndAHeader) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same data each time.
  for (const auto& shape : std::vector<std::vector<std::int64_t>>{
           {1}, {4097}, {5, 33, 33}, {17, 257}, {9, 65, 65}, {3001, 25}}) {
    for (const double bound : {0.0, 1e-30}) {
      Sample sample{DType::float16, shape, {}, ErrorBound::absolute(bound)};
      sample.bytes.resize(
          2 * std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{}));
      for (std::byte& byte : sample.bytes) byte = static_cast<std::byte>(random());
      expect_round_trip(sample);
      EXPECT_LE(max_compressed_bytes(sample.view()),
                sample.bytes.size() * 101 / 100 + 72 + 8 * shape.size());
    }
  }
}

TEST(Lossless, TakesEveryDtype) {
  const Bytes bytes = random_sample(3, {40'000}).bytes;
  std::vector<ElementType> types{{DType::opaque, 3}, {DType::opaque, 1000}};
  for (std::size_t i = 0; i < dtype_table.size(); ++i) types.emplace_back(static_cast<DType>(i));
  for (const ElementType type : types) {
    const TensorView view(bytes.data(), type, std::ssize(bytes) / type.bytes);
    const Bytes stream = compress(view, ErrorBound::absolute(0));
    EXPECT_EQ(Compressed(stream).type(), type);
    EXPECT_TRUE(same_bytes(decompressed(stream), std::span(bytes).first(view.bytes())));
    EXPECT_TRUE(same_bytes(reference_decode(stream), std::span(bytes).first(view.bytes())));
  }
}

TEST(SameBytes, OnEveryInstructionSet) {
  const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  for (unsigned seed = 0; seed < 400 && !HasFailure(); ++seed) {
    const Sample sample = random_sample(seed);
    const Bytes stream = sample.compressed();
    const Bytes decoded = decompressed(stream);
    for (const std::int64_t target : targets) {
      SCOPED_TRACE(testing::Message() << hwy::TargetName(target) << ", seed " << seed);
      hwy::SetSupportedTargetsForTest(target);
      hwy::GetChosenTarget().DeInit();
      EXPECT_TRUE(same_bytes(sample.compressed(), stream));
      EXPECT_TRUE(same_bytes(decompressed(stream), decoded));
    }
    hwy::SetSupportedTargetsForTest(0);
    hwy::GetChosenTarget().DeInit();
  }
}

TEST(SameBytes, WithAnyNumberOfThreads) {
  Sample sample = random_sample(3, {21, 150, 170});
  for (const ErrorBound bound : {ErrorBound::absolute(0), ErrorBound::relative(1e-4)}) {
    const Bytes stream = compress(sample.view(), bound, Level::small, {.threads = 1});
    const Bytes decoded = reference_decode(stream);
    for (const int threads : {2, 4}) {
      EXPECT_TRUE(
          same_bytes(compress(sample.view(), bound, Level::small, {.threads = threads}), stream));
      Bytes out(decoded.size());
      Compressed(stream, {.threads = threads}).decompress({out.data(), sample.dtype, sample.shape});
      EXPECT_TRUE(same_bytes(out, decoded));
    }
  }
}

}  // namespace
}  // namespace plait::test
