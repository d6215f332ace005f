// The real GPU kernels, run on host memory by the emulator in fibers.cpp.

#include <algorithm>
#include <cstring>
#include <random>
#include <tuple>
#include <vector>

#include "codec/fibers.hpp"
#include "codec/gpu/backend.hpp"
#include "codec/gpu_suite.hpp"
#include "codec/stream.hpp"

namespace plait::test {
namespace {

using codec::gpu::Mailbox;
using codec::gpu::Shared;

class EmulatedRuntime : public codec::Backend {
 public:
  void copy_to_host(void* target, const void* source, std::size_t bytes) override {
    std::memcpy(target, source, bytes);
  }
  void copy_from_host(void* target, const void* source, std::size_t bytes) override {
    std::memcpy(target, source, bytes);
  }
  void finish() override {}

 protected:
  Mailbox& mailbox() { return mailbox_; }

  static void clear(void* memory, std::size_t bytes) { std::memset(memory, 0, bytes); }

  template <class Kernel, class Job>
  void launch(std::int64_t blocks, const Job& job) {
    run_blocks(static_cast<int>(blocks), seed_++,
               [&](Shared& shared) { Kernel(job, shared).run(); });
  }

 private:
  unsigned seed_ = 0;
  Mailbox mailbox_{};
};

class EmulatedGpu final : public Gpu {
 public:
  Bytes compress(const Sample& sample, int shift) override {
    const std::size_t skipped = shift * info(sample.dtype).bytes;
    Bytes values(skipped + sample.bytes.size());
    std::ranges::copy(sample.bytes, values.data() + skipped);
    const TensorView view(values.data() + skipped, sample.dtype, sample.shape);
    Bytes stream(max_compressed_bytes(view), guard_byte);
    stream.resize(
        codec::write_stream(backend_, view, "", stream.data(), sample.bound, sample.level, 1));
    return stream;
  }

  Bytes decompress(const Bytes& stream, std::int64_t first, std::int64_t count) override {
    const codec::Header header = codec::read_header(stream, backend_);
    Bytes out = guarded(count * header.type.bytes);
    codec::read_values(backend_, header, stream, first, {&out[guard_bytes], header.type, count}, 1);
    return without_guards(out);
  }

 private:
  codec::gpu::KernelBackend<EmulatedRuntime> backend_;
};

INSTANTIATE_TEST_SUITE_P(Emulated, GpuSuite,
                         testing::Values(GpuKind{std::make_unique<EmulatedGpu>, 1}));

TEST(GpuTiles, FindTheBoxesOfArraysTooLargeToEmulate) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<std::int64_t> shape;
    for (std::int64_t room = std::int64_t{1} << 39; shape.size() < 3; room /= shape.back()) {
      shape.push_back(1 + static_cast<std::int64_t>(random() % room >> random() % 39));
    }
    std::ranges::shuffle(shape, random);
    const codec::Field field(shape, codec::choose_tiling(shape));
    const codec::gpu::Tiles tiles(field);
    const auto count = static_cast<codec::Word>(field.chunks());
    for (const codec::Word chunk : {count - 1, static_cast<codec::Word>(random() % count)}) {
      const auto parts = [](const codec::Box& box) {
        return std::tuple(box.first, box.width, box.height, box.depth);
      };
      ASSERT_EQ(parts(tiles.box(chunk)), parts(field.box(chunk))) << seed;
    }
  }
}

}  // namespace
}  // namespace plait::test
