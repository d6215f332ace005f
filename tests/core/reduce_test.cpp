#include "core/reduce.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <array>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <random>

#include "core/small_float.hpp"
#include "plait/core/error.hpp"

namespace plait {
namespace {

using Bytes = std::vector<std::byte>;

template <class T>
T reduced(DType dtype, Op op, const std::vector<T>& values, int divisor = 1) {
  std::vector<const std::byte*> sources;
  sources.reserve(values.size());
  for (const T& value : values) sources.push_back(reinterpret_cast<const std::byte*>(&value));
  T result{};
  auto* output = reinterpret_cast<std::byte*>(&result);
  reduce({dtype, op, nullptr, divisor}, sources, {&output, 1}, sizeof result);
  return result;
}

TEST(Reduce, NarrowFloatsAreSummedInFloat32) {
  // 256 + 1 + 1 is 256 if each sum is rounded to bfloat16.
  EXPECT_EQ(reduced<std::uint16_t>(DType::bfloat16, Op::sum, {0x4380, 0x3F80, 0x3F80}), 0x4381);
  EXPECT_EQ(reduced<std::uint16_t>(DType::float16, Op::avg, {0x7BFF, 0x7BFF}, 2), 0x7BFF);
  EXPECT_EQ(reduced<std::uint16_t>(DType::float16, Op::sum, {0x7BFF, 0x7BFF}), 0x7C00);
}

TEST(Reduce, IntegerAveragesAreExact) {
  EXPECT_EQ(reduced<std::int64_t>(DType::int64, Op::avg, {INT64_MAX, INT64_MAX - 2}, 2),
            INT64_MAX - 1);
  EXPECT_EQ(reduced<std::int8_t>(DType::int8, Op::avg, {-100, -101}, 2), -100);
}

TEST(Reduce, MinAndMaxKeepNanInEveryPosition) {
  for (const Op op : {Op::min, Op::max}) {
    EXPECT_TRUE(std::isnan(reduced<float>(DType::float32, op, {NAN, 1, 2})));
    EXPECT_TRUE(std::isnan(reduced<float>(DType::float32, op, {1, NAN, 2})));
    EXPECT_TRUE(std::isnan(reduced<double>(DType::float64, op, {1, 2, NAN})));
  }
}

template <class Format>
void expect_format(float largest, float smallest) {
  float seen_largest = 0;
  for (unsigned code = 0; code < 1U << 8 * sizeof(typename Format::Stored); ++code) {
    const float value = Format::widen(code);
    if (std::isnan(value)) continue;
    ASSERT_EQ(Format::narrow(value), code);
    if (std::isfinite(value)) seen_largest = std::max(seen_largest, value);
  }
  EXPECT_EQ(seen_largest, largest);
  EXPECT_EQ(Format::widen(1), smallest);
  EXPECT_EQ(Format::narrow(2.5F * smallest), 2) << "a tie goes to even";
  EXPECT_TRUE(std::isnan(Format::widen(Format::narrow(NAN))));
}

TEST(SmallFloat, HasThePublishedRangesAndKeepsEveryValue) {
  expect_format<Float16>(65504, 0x1p-24F);
  expect_format<BFloat16>(0x1.FEp127F, 0x1p-133F);
  expect_format<Float8E4M3>(448, 0x1p-9F);
  expect_format<Float8E4M3Fnuz>(240, 0x1p-10F);
  expect_format<Float8E5M2>(57344, 0x1p-16F);
  expect_format<Float8E5M2Fnuz>(57344, 0x1p-17F);
}

/// A NaN's payload is free, so each becomes the same one.
template <class Stored, class Widen>
void level_nans(Bytes& bytes, Widen widen) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Stored)) {
    Stored value{};
    std::memcpy(&value, &bytes[at], sizeof value);
    if (std::isnan(widen(value))) std::memset(&bytes[at], 0xFF, sizeof value);
  }
}

Bytes comparable(DType dtype, Bytes bytes) {
  if (dtype == DType::float16 || dtype == DType::complex32)
    level_nans<std::uint16_t>(bytes, Float16::widen);
  if (dtype == DType::bfloat16) level_nans<std::uint16_t>(bytes, BFloat16::widen);
  if (dtype == DType::float32 || dtype == DType::complex64)
    level_nans<float>(bytes, std::identity());
  if (dtype == DType::float64 || dtype == DType::complex128)
    level_nans<double>(bytes, std::identity());
  return bytes;
}

void expect_same_as_scalar(const Reduction& reduction, std::mt19937& random) {
  const std::size_t bytes = info(reduction.dtype).bytes * 1237;
  std::array<Bytes, 3> inputs;
  std::vector<const std::byte*> sources;
  for (Bytes& input : inputs) {
    input.resize(bytes);
    for (std::byte& byte : input) byte = static_cast<std::byte>(random() % 3 == 0 ? 0 : random());
    sources.push_back(input.data());
  }
  Bytes expected(bytes);
  Bytes second(bytes);
  reduce_scalar(reduction, sources, std::array{expected.data()}, bytes);
  reduce(reduction, sources, std::array{inputs[1].data(), second.data()}, bytes);
  EXPECT_TRUE(comparable(reduction.dtype, second) == comparable(reduction.dtype, expected));
  EXPECT_TRUE(inputs[1] == second);
}

TEST(Reduce, EveryInstructionSetAgreesWithTheScalarCode) {
  std::mt19937 random(1);
  const std::array<double, 3> weights{3, -2, 5};
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (std::size_t type = 1; type < dtype_table.size(); ++type) {
      for (int number = 0; number <= static_cast<int>(Op::premul_sum); ++number) {
        const auto dtype = static_cast<DType>(type);
        const auto op = static_cast<Op>(number);
        try {
          check_reducible(dtype, op);
        } catch (const Error&) {
          continue;
        }
        SCOPED_TRACE(testing::Message()
                     << hwy::TargetName(target) << ' ' << info(dtype).name << ' ' << name(op));
        expect_same_as_scalar(
            {dtype, op, op == Op::premul_sum ? weights.data() : nullptr, op == Op::avg ? 3 : 1},
            random);
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Reduce, IgnoresTheCallersRoundingMode) {
  std::fesetround(FE_UPWARD);
  const auto sum = reduced<float>(DType::float32, Op::sum, {1, 0x1p-30F});
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(sum, 1);
}

}  // namespace
}  // namespace plait
