#include "plait/core/tensor.hpp"

#include <gtest/gtest.h>

#include "plait/core/error.hpp"

namespace plait {
namespace {

using Extents = std::vector<std::int64_t>;

TEST(TensorView, TakesTypeAndConstnessFromARange) {
  const std::vector<float> values(6);
  const TensorView view(values);
  EXPECT_EQ(view.dtype(), DType::float32);
  EXPECT_EQ(view.bytes(), 24);
  EXPECT_TRUE(view.read_only());
}

TEST(TensorView, KnowsWhetherItIsContiguous) {
  std::array<float, 6> values{};
  EXPECT_TRUE(
      TensorView(&values, DType::float32, Extents{2, 1, 3}, Extents{3, 99, 1}, 4).contiguous());
  EXPECT_FALSE(TensorView(&values, DType::float32, Extents{2, 3}, Extents{1, 2}, 4).contiguous());
  EXPECT_EQ(TensorView(&values, DType::float32, Extents{1, 1, 1, 1, 2, 3}).axes()[4].stride, 12);
}

TEST(TensorView, RefusesImpossibleSizes) {
  float value = 0;
  EXPECT_THROW(TensorView(&value, DType::float32, -1), Error);
  EXPECT_THROW(TensorView(nullptr, DType::float32, 1), Error);
  EXPECT_THROW(TensorView(&value, DType::float32, Extents{1LL << 40, 1LL << 40}), Error);
}

}  // namespace
}  // namespace plait
