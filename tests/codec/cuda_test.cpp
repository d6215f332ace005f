// The CUDA plug-in, through the public interface.

#include <cuda_runtime.h>
#include <gmock/gmock.h>

#include <chrono>
#include <thread>

#include "codec/gpu_suite.hpp"
#include "plait/core/error.hpp"

namespace plait::test {
namespace {

constexpr Device first_gpu{Device::Kind::cuda, 0};

bool has_gpu() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

class DeviceBytes {
 public:
  explicit DeviceBytes(const Bytes& bytes) : size_(bytes.size()) {
    void* address = nullptr;
    check(cudaMalloc(&address, std::max<std::size_t>(size_, 1)));
    memory_.reset(address);
    check(cudaMemcpy(address, bytes.data(), size_, cudaMemcpyHostToDevice));
    check(cudaDeviceSynchronize());
  }

  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(memory_.get()); }
  [[nodiscard]] TensorView view() const {
    return {data(), DType::uint8, static_cast<std::int64_t>(size_), first_gpu};
  }
  [[nodiscard]] Bytes download() const {
    Bytes bytes(size_);
    check(cudaMemcpy(bytes.data(), data(), size_, cudaMemcpyDeviceToHost));
    return bytes;
  }

 private:
  std::size_t size_;
  std::unique_ptr<void, decltype(&cudaFree)> memory_{nullptr, cudaFree};
};

class CudaGpu final : public Gpu {
 public:
  CudaGpu() {
    if (!has_gpu()) throw Error(ErrorCode::unavailable, "this machine has no CUDA GPU");
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
  }
  CudaGpu(const CudaGpu&) = delete;
  CudaGpu& operator=(const CudaGpu&) = delete;
  ~CudaGpu() override { cudaStreamDestroy(stream_); }

  /// The values arrive by a copy that is still queued on the stream when the codec is called.
  Bytes compress(const Sample& sample, int shift) override {
    const std::size_t skipped = shift * info(sample.dtype).bytes;
    const DeviceBytes source(sample.bytes);
    const DeviceBytes values(Bytes(skipped + sample.bytes.size()));
    const DeviceBytes out(Bytes(max_compressed_bytes(sample.view()), guard_byte));
    const auto delay = [](void*) { std::this_thread::sleep_for(std::chrono::microseconds(300)); };
    check(cudaLaunchHostFunc(stream_, delay, nullptr));
    check(cudaMemcpyAsync(values.data() + skipped, source.data(), sample.bytes.size(),
                          cudaMemcpyDeviceToDevice, stream_));
    const TensorView view(values.data() + skipped, sample.dtype, sample.shape, {}, 1, first_gpu);
    const std::size_t size =
        plait::compress(view, out.view(), sample.bound, sample.level, {.cuda_stream = stream_});
    Bytes stream = out.download();
    stream.resize(size);
    return stream;
  }

  Bytes decompress(const Bytes& stream, std::int64_t first, std::int64_t count) override {
    const DeviceBytes stored(stream);
    const Compressed compressed(stored.view(), {.cuda_stream = stream_});
    const DeviceBytes out(guarded(count * compressed.type().bytes));
    compressed.decompress_slice(first,
                                {out.data() + guard_bytes, compressed.type(), count, first_gpu});
    return without_guards(out.download());
  }

 private:
  cudaStream_t stream_ = nullptr;
};

INSTANTIATE_TEST_SUITE_P(Cuda, GpuSuite, testing::Values(GpuKind{std::make_unique<CudaGpu>, 12}));

TEST(Cuda, SaysWhenTheGpuIsNotThere) {
  alignas(8) std::array<std::byte, 64> bytes{};
  const TensorView stream(bytes.data(), DType::uint8, 64, {Device::Kind::cuda, 99});
  EXPECT_THAT([&] { return Compressed(stream); },
              testing::ThrowsMessage<Error>(testing::HasSubstr(
                  has_gpu() ? "cuda:99 cannot be used: the number of GPUs is"
                            : "cuda:99 cannot be used: there is no NVIDIA GPU with a driver")));
}

}  // namespace
}  // namespace plait::test
