// Times the CUDA codec from device to device through the public interface, beside a plain copy.
// Usage: codec_gpu_speed [MiB of input, 1024 by default] [repeats, 15 by default]

#include <cuda_runtime.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <functional>
#include <memory>
#include <numeric>
#include <random>
#include <span>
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

bool holds(const void* on_device, std::span<const std::byte> expected) {
  Bytes piece(std::size_t{16} << 20);
  for (std::size_t done = 0; done < expected.size(); done += piece.size()) {
    const std::size_t bytes = std::min(piece.size(), expected.size() - done);
    check(cudaMemcpy(piece.data(), static_cast<const std::byte*>(on_device) + done, bytes,
                     cudaMemcpyDeviceToHost));
    if (std::memcmp(piece.data(), &expected[done], bytes) != 0) return false;
  }
  return true;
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

enum class Data : std::uint8_t {
  noise,   ///< Gaussian, with a deviation of 0.02.
  masked,  ///< That noise, with NaN in 30% of its stretches of 100 values.
  field,   ///< Waves along three axes, and a hundredth of that noise.
};

struct Case {
  const char* name;
  DType dtype;
  Data data;
  ErrorBound bound;
  std::int64_t side = 0;  ///< Of a field's planes.
};

/// Host memory that all cases share, because touching fresh pages takes longer than they do.
struct Scratch {
  Bytes values;
  Bytes stream;
  Bytes restored;
};

void store(float value, DType dtype, std::byte* place) {
  const auto put = [&](auto bits) { std::memcpy(place, &bits, sizeof bits); };
  if (dtype == DType::float64) put(double{value});
  if (dtype == DType::float32) put(value);
  if (dtype == DType::bfloat16) put(plait::BFloat16::narrow(value));
  if (dtype == DType::float16) put(plait::Float16::narrow(value));
}

std::vector<std::int64_t> shape_for(const Case& which, std::int64_t bytes) {
  const std::int64_t count = bytes / static_cast<std::int64_t>(info(which.dtype).bytes);
  if (which.data != Data::field) return {count};
  return {std::max<std::int64_t>(count / which.side / which.side, 1), which.side, which.side};
}

void make_values(const Case& which, std::int64_t count, Bytes& bytes) {
  // Drawing a prime number of them saves time, and still gives each chunk different ones.
  constexpr std::int64_t noise_length = 1'000'003;
  std::vector<float> noise(noise_length);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): every run gets the same data.
  std::normal_distribution<float> normal(0, 0.02F);
  for (float& value : noise) value = normal(random);
  for (std::int64_t i = 0; which.data == Data::masked && i + 100 <= noise_length; i += 100) {
    if (random() % 10 < 3) std::fill_n(&noise[i], 100, std::nanf(""));
  }
  const auto wave = [](std::int64_t i) { return std::sin(static_cast<float>(i) / 23); };
  std::vector<float> along_row(which.side);
  for (std::int64_t x = 0; x < which.side; ++x) along_row[x] = wave(x);

  const std::size_t size = info(which.dtype).bytes;
  const bool is_field = which.data == Data::field;
  const std::int64_t width = is_field ? which.side : count;
  bytes.resize(count * size);
  for (std::int64_t row = 0; row < count / width; ++row) {
    const float across = wave(row % width) * wave(row / width);
    for (std::int64_t x = 0; x < width; ++x) {
      const std::int64_t i = row * width + x;
      const float noisy = noise[i % noise_length];
      store(is_field ? noisy / 100 + along_row[x] * across : noisy, which.dtype, &bytes[i * size]);
    }
  }
}

void measure(const Case& which, std::int64_t input_bytes, int repeats, Scratch& scratch) {
  const std::vector<std::int64_t> shape = shape_for(which, input_bytes);
  Bytes& values = scratch.values;
  make_values(which, std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{}),
              values);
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

    scratch.stream.resize(room);
    const std::span cpu_stream(
        scratch.stream.data(),
        compress(on_host, {scratch.stream.data(), DType::uint8, room}, which.bound, level));
    scratch.restored.resize(values.size());
    plait::Compressed({cpu_stream.data(), DType::uint8, std::ssize(cpu_stream)})
        .decompress({scratch.restored.data(), which.dtype, shape});
    if (size != std::ssize(cpu_stream) || !holds(stream.get(), cpu_stream) ||
        !holds(output.get(), scratch.restored)) {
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
  Scratch scratch;
  for (const Case& which : std::vector<Case>{
           {"float32 noise, 1e-4", DType::float32, Data::noise, tight},
           {"float32 noise, rel_error 1e-3", DType::float32, Data::noise,
            ErrorBound::relative(1e-3)},
           {"float32 noise, 1e-12", DType::float32, Data::noise, ErrorBound::absolute(1e-12)},
           {"float32 noise with NaN, 1e-4", DType::float32, Data::masked, tight},
           {"float32 field 512 x 512, 1e-3", DType::float32, Data::field, loose, 512},
           {"float32 field 501 x 501, 1e-3", DType::float32, Data::field, loose, 501},
           {"float16 noise, 1e-4", DType::float16, Data::noise, tight},
           {"bfloat16 noise, 1e-4", DType::bfloat16, Data::noise, tight},
           {"float64 noise, 1e-4", DType::float64, Data::noise, tight}}) {
    measure(which, mebibytes << 20, repeats, scratch);
  }
} catch (const std::exception& error) {
  std::fputs("codec_gpu_speed: ", stderr);
  std::fputs(error.what(), stderr);
  std::fputs("\n", stderr);
  return 1;
}
