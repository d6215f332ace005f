#pragma once

// What the kernels must do, in the emulator and on a real GPU alike.

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <memory>

#include "codec/samples.hpp"

namespace plait::test {

inline constexpr std::size_t guard_bytes = 256;
inline constexpr std::byte guard_byte{0xA5};

/// Room for an output, with guard bytes on both sides.
Bytes guarded(std::size_t bytes);
/// Fails the test if a guard byte has changed.
Bytes without_guards(const Bytes& bytes);

class Gpu {
 public:
  virtual ~Gpu() = default;

  /// The values start `shift` elements after an aligned address.
  virtual Bytes compress(const Sample& sample, int shift) = 0;
  virtual Bytes decompress(const Bytes& stream, std::int64_t first, std::int64_t count) = 0;
};

struct GpuKind {
  /// Throws `unavailable` if there is none.
  std::function<std::unique_ptr<Gpu>()> open;
  /// Scales the number of cases.
  unsigned effort;
};

class GpuSuite : public testing::TestWithParam<GpuKind> {
 protected:
  void SetUp() override;

  std::unique_ptr<Gpu> gpu;
};

}  // namespace plait::test
