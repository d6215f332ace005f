#pragma once

// Seeded arrays that reach every path of the codec, and the guarantee as a check.

#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plait/codec/codec.hpp"

namespace plait::test {

using Bytes = std::vector<std::byte>;

inline constexpr std::array float_types{DType::float16, DType::bfloat16, DType::float32,
                                        DType::float64};

struct Sample {
  DType dtype = DType::float32;
  std::vector<std::int64_t> shape;
  Bytes bytes;
  ErrorBound bound;
  Level level = Level::small;

  [[nodiscard]] TensorView view() const { return {bytes.data(), dtype, shape}; }
  [[nodiscard]] Bytes compressed() const { return compress(view(), bound, level); }
  [[nodiscard]] std::string describe() const;
};

/// Rounds `values` to `dtype`.
Sample make_sample(DType dtype, std::vector<std::int64_t> shape, std::span<const double> values,
                   ErrorBound bound, Level level = Level::small);

/// The seed picks the dtype, the level, the bound, the kind of values and a shape of a few chunks.
Sample random_sample(unsigned seed);
Sample random_sample(unsigned seed, std::vector<std::int64_t> shape);

Bytes decompressed(std::span<const std::byte> stream);

/// Each finite value is within `bound` of its original, and every other one has the same bits.
testing::AssertionResult keeps_bound(const Sample& sample, const Bytes& decoded, double bound);

/// Like comparing with `==`, without printing every byte.
testing::AssertionResult same_bytes(std::span<const std::byte> actual,
                                    std::span<const std::byte> expected);

/// Changes a few bits of the index or the chunks, and makes the chunks' checksums right again.
Bytes forged(Bytes stream, unsigned seed);

}  // namespace plait::test
