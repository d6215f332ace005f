// The CUDA plug-in: the kernels of codec/gpu on a real device.

#include <cuda_runtime.h>

#include <memory>
#include <string>

#include "codec/gpu/backend.hpp"
#include "core/plugin.hpp"
#include "plait/core/error.hpp"

namespace plait::codec::gpu {
namespace {

// Eight blocks on a multiprocessor leave each thread 64 registers. The encoder of float64 needs
// that many for the values that it loads at once.
template <class Kernel>
constexpr int resident_blocks = 8;
template <Level level>
constexpr int resident_blocks<ChunkEncoder<Element<DType::float64>, level>> = 6;

template <class Kernel, class Job>
__global__ void __launch_bounds__(block_threads, resident_blocks<Kernel>)
    run_kernel(const __grid_constant__ Job job) {
  __shared__ Shared shared;
  Kernel(job, shared).run();
}

void check(cudaError_t result, const char* action) {
  if (result == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would report it again.
  throw Error(ErrorCode::system,
              std::string("CUDA could not ") + action + ": " + cudaGetErrorString(result));
}

void check_device(int device) {
  const auto refuse = [&](const std::string& reason) {
    throw Error(ErrorCode::unavailable, "cuda:" + std::to_string(device) + " cannot be used: " +
                                            reason + "; move the data to the CPU");
  };
  int count = 0;
  if (const cudaError_t result = cudaGetDeviceCount(&count); result != cudaSuccess) {
    refuse(std::string("there is no NVIDIA GPU with a driver for CUDA ") +
           std::to_string(CUDART_VERSION / 1000) + " (" + cudaGetErrorString(result) + ")");
  }
  if (device < 0 || device >= count) refuse("the number of GPUs is " + std::to_string(count));
}

class CudaRuntime : public Backend {
 public:
  CudaRuntime(int device, void* stream)
      : device_(device), stream_(static_cast<cudaStream_t>(stream)) {
    check_device(device);
    check(cudaGetDevice(&callers_device_), "tell the current device");
    check(cudaSetDevice(device), "select the device");
  }

  ~CudaRuntime() override {
    if (callers_device_ != device_) cudaSetDevice(callers_device_);
  }

  void copy_to_host(void* target, const void* source, std::size_t bytes) override {
    check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToHost, stream_),
          "copy from the device");
    finish();
  }

  void copy_from_host(void* target, const void* source, std::size_t bytes) override {
    check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyHostToDevice, stream_),
          "copy to the device");
  }

  void finish() override { check(cudaStreamSynchronize(stream_), "finish the stream's work"); }

 protected:
  /// One for each thread, whose calls never overlap.
  static Mailbox& mailbox() {
    thread_local std::unique_ptr<void, decltype(&cudaFreeHost)> memory(nullptr, cudaFreeHost);
    if (!memory) {
      void* address = nullptr;
      check(cudaHostAlloc(&address, sizeof(Mailbox), cudaHostAllocPortable | cudaHostAllocMapped),
            "pin host memory");
      memory.reset(address);
    }
    return *static_cast<Mailbox*>(memory.get());
  }

  void clear(void* memory, std::size_t bytes) {
    check(cudaMemsetAsync(memory, 0, bytes, stream_), "clear memory");
  }

  template <class Kernel, class Job>
  void launch(std::int64_t blocks, const Job& job) {
    run_kernel<Kernel><<<static_cast<unsigned>(blocks), block_threads, 0, stream_>>>(job);
    check(cudaGetLastError(), "start a kernel (the codec needs compute capability 8.0 or newer)");
  }

 private:
  int device_;
  int callers_device_ = 0;
  cudaStream_t stream_;
};

}  // namespace
}  // namespace plait::codec::gpu

PLAIT_DEFINE_PLUGIN()

extern "C" plait::codec::Backend* plait_open_cuda_codec(int device, void* stream) {
  using namespace plait::codec::gpu;
  return new KernelBackend<CudaRuntime>(device, stream);
}
