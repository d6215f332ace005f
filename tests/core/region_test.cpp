#include "core/region.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <set>

namespace plait {
namespace {

/// A random view of distinct elements: axes in any order, with gaps, some reversed.
struct RandomView {
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  std::int64_t origin = 0;
  std::int64_t span;
  std::uint32_t element;

  explicit RandomView(std::mt19937& random)
      : shape(1 + random() % 6),
        strides(shape.size()),
        element(std::array{1, 2, 3, 4, 8, 16}[random() % 6]) {
    std::vector<std::size_t> order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (random() % 2 == 0) std::ranges::shuffle(order, random);
    span = element;
    for (const std::size_t axis : order) {
      shape[axis] = static_cast<std::int64_t>(1 + random() % 4);
      strides[axis] = span + static_cast<std::int64_t>(random() % 4 == 0 ? random() % 9 : 0);
      span = strides[axis] * shape[axis];
      if (random() % 5 != 0) continue;
      origin += strides[axis] * (shape[axis] - 1);
      strides[axis] = -strides[axis];
    }
  }

  [[nodiscard]] std::size_t address_of(std::size_t byte) const {
    auto index = static_cast<std::int64_t>(byte / element);
    auto address = origin + static_cast<std::int64_t>(byte % element);
    for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
      address += index % shape[axis] * strides[axis];
    }
    return static_cast<std::size_t>(address);
  }
};

TEST(Region, ReadsAndWritesAnyRangeOfAnyView) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 2000; ++trial) {
    const RandomView layout(random);
    std::vector<std::uint8_t> memory(layout.span);
    const TensorView view(&memory[layout.origin], {DType::opaque, layout.element}, layout.shape,
                          layout.strides);
    const std::size_t offset = random() % view.bytes();
    const Region part = Region(view).slice(offset, 1 + random() % view.bytes());
    std::vector<std::uint8_t> written(part.bytes());
    std::vector<std::uint8_t> expected = memory;
    for (std::size_t i = 0; i < written.size(); ++i) {
      written[i] = expected[layout.address_of(offset + i)] = 1 + random() % 255;
    }
    part.write(written.data());
    ASSERT_EQ(memory, expected) << "trial " << trial;
    std::vector<std::uint8_t> read(part.bytes());
    part.read(read.data());
    ASSERT_EQ(read, written) << "trial " << trial;
    ASSERT_FALSE(part.may_repeat());
  }
}

TEST(Region, MeetsWheneverMemoryIsShared) {
  std::mt19937 random(5);
  std::vector<std::byte> memory(1 << 20);
  for (int trial = 0; trial < 500; ++trial) {
    const RandomView shape(random);
    if (shape.span + 40 > std::ssize(memory)) continue;
    const std::size_t shift = trial % 2 == 0 ? 0 : random() % 40;
    const ElementType type(DType::opaque, shape.element);
    const TensorView one(&memory[shape.origin], type, shape.shape, shape.strides);
    const TensorView other(&memory[shape.origin + shift], type, shape.shape, shape.strides);
    const std::size_t cut = random() % one.bytes();
    std::set<std::size_t> touched;
    for (std::size_t byte = 0; byte < cut; ++byte) touched.insert(shape.address_of(byte));
    bool shared = false;
    for (std::size_t byte = cut; byte < one.bytes(); ++byte)
      shared |= touched.contains(shape.address_of(byte) + shift);
    const bool meets = Region(one).slice(0, cut).meets(Region(other).slice(cut, one.bytes()));
    if (shared || shift == 0) {
      EXPECT_EQ(meets, shared);
    }
  }
}

TEST(Region, ColumnsDoNotMeet) {
  std::array<float, 6> matrix{};
  const auto column = [&](int index) {
    return TensorView(&matrix[index], DType::float32, std::array<std::int64_t, 1>{3},
                      std::array<std::int64_t, 1>{8});
  };
  EXPECT_FALSE(Region(column(0)).meets(Region(column(1))));
  EXPECT_FALSE(Region(column(1)).meets(Region(column(0))));
}

}  // namespace
}  // namespace plait
