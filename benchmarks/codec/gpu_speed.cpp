// Times the CUDA codec from device to device through the public interface, beside a plain copy.
// Usage: codec_gpu_speed [MiB of input, 1024 by default] [repeats, 15 by default]

#include <cuda_runtime.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/small_float.hpp"
#include "plait/codec/codec.hpp"

namespace {

using plait::DType;
using plait::ErrorBound;
using plait::Level;
using plait::TensorView;
using Bytes = std::vector<std::byte>;

constexpr plait::Device gpu{plait::Device::Kind::cuda, 0};

void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

auto device_memory(std::size_t bytes) {
  void* address = nullptr;
  check(cudaMalloc(&address, bytes));
  return std::unique_ptr<void, decltype(&cudaFree)>(address, cudaFree);
}

bool holds(const void* on_device, const Bytes& expected) {
  Bytes actual(expected.size());
  check(cudaMemcpy(actual.data(), on_device, actual.size(), cudaMemcpyDeviceToHost));
  return actual == expected;
}

std::size_t free_device_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  return free;
}

/// The median rate in GB/s of a call that waits for its own work.
template <class Call>
double rate(std::size_t bytes, int repeats, Call call) {
  std::vector<double> seconds;
  call();
  for (int i = 0; i < repeats; ++i) {
    const auto start = std::chrono::steady_clock::now();
    call();
    seconds.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  return static_cast<double>(bytes) / seconds[seconds.size() / 2] / 1e9;
}

struct Case {
  const char* name;
  DType dtype;
  std::vector<std::int64_t> inner_shape;
  bool smooth;  ///< Waves with a little noise, or else Gaussian noise with a deviation of 0.02.
  ErrorBound bound;
};

void store(float value, DType dtype, std::byte* place) {
  const auto put = [&](auto bits) { std::memcpy(place, &bits, sizeof bits); };
  if (dtype == DType::float64) put(double{value});
  if (dtype == DType::float32) put(value);
  if (dtype == DType::bfloat16) put(plait::BFloat16::narrow(value));
  if (dtype == DType::float16) put(plait::Float16::narrow(value));
}

Bytes make_values(const Case& which, std::int64_t count) {
  // Drawing a prime number of them saves time, and still gives each chunk different ones.
  constexpr std::int64_t noise_length = 1'000'003;
  constexpr std::int64_t wave_length = 4096;
  std::vector<float> noise(noise_length);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): every run gets the same data.
  std::normal_distribution<float> normal(0, 0.02F);
  for (float& value : noise) value = normal(random);
  std::vector<float> wave(wave_length);
  for (std::size_t i = 0; i < wave.size(); ++i) wave[i] = std::sin(static_cast<float>(i) / 23);

  const std::size_t size = info(which.dtype).bytes;
  const std::int64_t width = which.smooth ? which.inner_shape[1] : count;
  const std::int64_t height = which.smooth ? which.inner_shape[0] : 1;
  Bytes bytes(count * size);
  for (std::int64_t row = 0; row < count / width; ++row) {
    const float across = wave[row % height] * wave[row / height % wave_length];
    for (std::int64_t x = 0; x < width; ++x) {
      const std::int64_t i = row * width + x;
      const float noisy = noise[i % noise_length];
      store(which.smooth ? noisy / 100 + wave[x] * across : noisy, which.dtype, &bytes[i * size]);
    }
  }
  return bytes;
}

void measure(const Case& which, std::int64_t input_bytes, int repeats) {
  std::vector<std::int64_t> shape{input_bytes / static_cast<std::int64_t>(info(which.dtype).bytes)};
  for (const std::int64_t extent : which.inner_shape) {
    shape[0] = std::max<std::int64_t>(shape[0] / extent, 1);
    shape.push_back(extent);
  }
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  const Bytes values = make_values(which, count);
  const TensorView on_host(values.data(), which.dtype, shape);
  const auto room = static_cast<std::int64_t>(max_compressed_bytes(on_host));
  const auto input = device_memory(values.size());
  const auto stream = device_memory(room);
  const auto output = device_memory(values.size());
  check(cudaMemcpy(input.get(), values.data(), values.size(), cudaMemcpyHostToDevice));
  const TensorView input_view(input.get(), which.dtype, shape, {}, 1, gpu);
  const TensorView output_view(output.get(), which.dtype, shape, {}, 1, gpu);

  for (const Level level : {Level::fast, Level::small}) {
    const double copying = rate(values.size(), repeats, [&] {
      check(cudaMemcpy(output.get(), input.get(), values.size(), cudaMemcpyDeviceToDevice));
      check(cudaDeviceSynchronize());
    });
    const std::size_t free_before = free_device_bytes();
    std::int64_t size = 0;
    const double compressing = rate(values.size(), repeats, [&] {
      size = compress(input_view, {stream.get(), DType::uint8, room, gpu}, which.bound, level);
    });
    const double decompressing = rate(values.size(), repeats, [&] {
      plait::Compressed({stream.get(), DType::uint8, size, gpu}).decompress(output_view);
    });
    const std::size_t taken = free_before - std::min(free_before, free_device_bytes());

    const Bytes cpu_stream = compress(on_host, which.bound, level);
    Bytes cpu_values(values.size());
    plait::Compressed(cpu_stream).decompress({cpu_values.data(), which.dtype, shape});
    if (size != std::ssize(cpu_stream) || !holds(stream.get(), cpu_stream) ||
        !holds(output.get(), cpu_values)) {
      throw std::runtime_error(fmt::format("{}: the GPU and the CPU disagree", which.name));
    }
    fmt::print("{:34}{:6}{:7.2f}{:10.0f}{:12.0f}{:7.0f}{:10}\n", which.name,
               level == Level::fast ? "fast" : "small",
               static_cast<double>(values.size()) / static_cast<double>(size), compressing,
               decompressing, copying, taken >> 10);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::int64_t mebibytes = arguments.empty() ? 1024 : std::stoi(arguments[0]);
  const int repeats = arguments.size() < 2 ? 15 : std::stoi(arguments[1]);
  if (mebibytes < 1 || repeats < 1)
    throw std::runtime_error("give a positive size and number of repeats");
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0));
  fmt::print("{}, {} MiB, GB/s of uncompressed bytes, median of {}\n", properties.name, mebibytes,
             repeats);
  fmt::print("{:34}{:6}{:>7}{:>10}{:>12}{:>7}{:>10}\n", "data", "level", "ratio", "compress",
             "decompress", "copy", "KiB taken");
  const ErrorBound tight = ErrorBound::absolute(1e-4);
  const ErrorBound loose = ErrorBound::absolute(1e-3);
  for (const Case& which : std::vector<Case>{
           {"float32 noise, 1e-4", DType::float32, {}, false, tight},
           {"float32 noise, rel_error 1e-3", DType::float32, {}, false, ErrorBound::relative(1e-3)},
           {"float32 field 512 x 512, 1e-3", DType::float32, {512, 512}, true, loose},
           {"float32 field 501 x 501, 1e-3", DType::float32, {501, 501}, true, loose},
           {"float16 noise, 1e-4", DType::float16, {}, false, tight},
           {"bfloat16 noise, 1e-4", DType::bfloat16, {}, false, tight},
           {"float64 noise, 1e-4", DType::float64, {}, false, tight}}) {
    measure(which, mebibytes << 20, repeats);
  }
} catch (const std::exception& error) {
  std::fputs("codec_gpu_speed: ", stderr);
  std::fputs(error.what(), stderr);
  std::fputs("\n", stderr);
  return 1;
}
