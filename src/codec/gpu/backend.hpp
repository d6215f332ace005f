#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "codec/backend.hpp"
#include "codec/gpu/decode.hpp"
#include "codec/gpu/encode.hpp"
#include "codec/gpu/range.hpp"

namespace plait::codec::gpu {

/// Host memory into which kernels write their results. The codec allocates no device memory.
struct Mailbox {
  std::uint64_t result;
  std::array<ValueRange, 1024> ranges;
};

/// Runs the kernels on `Runtime`, which is CUDA or the tests' emulator. It is a `Backend` with the
/// copies and `finish`, and adds `mailbox()`, `clear(memory, bytes)` and `launch<Kernel>(blocks,
/// job)`.
template <class Runtime>
class KernelBackend final : public Runtime {
 public:
  using Runtime::Runtime;

  ValueRange finite_range(const TensorView& values) override {
    auto& ranges = this->mailbox().ranges;
    const auto blocks =
        std::min(divide_up<std::size_t>(values.count(), tile_values), ranges.size());
    with_element(values.dtype(), [&]<class E>(E) {
      this->template launch<RangeFinder<E>>(blocks,
                                            RangeJob{values.data(), values.count(), ranges.data()});
    });
    this->finish();
    ValueRange whole;
    for (const ValueRange& part : std::span(ranges).first(blocks)) whole.include(part);
    return whole;
  }

  std::uint64_t encode(const Plan& plan, const TensorView& values, std::byte* index) override {
    std::uint64_t& words = this->mailbox().result;
    const std::int64_t chunks = plan.field.chunks();
    this->clear(index, 8 * chunks);
    run<ChunkEncoder>(chunks, EncodeJob{plan, values.data(), values.count(),
                                        reinterpret_cast<std::uint64_t*>(index), &words});
    return words;
  }

  std::optional<std::int64_t> decode(const Plan& plan, const Body& body, std::int64_t first,
                                     const TensorView& out) override {
    std::uint64_t& damaged = this->mailbox().result;
    damaged = 0;
    const ChunkRange chunks = plan.field.chunks_around(first, out.count());
    run<ChunkDecoder>(chunks.count, DecodeJob{plan, body, chunks.first, out.data(), first,
                                              out.count(), &damaged});
    if (damaged == 0) return std::nullopt;
    return damaged - 1;
  }

 private:
  template <template <class, Level> class Kernel, class Job>
  void run(std::int64_t blocks, const Job& job) {
    with_element(job.plan.dtype, [&]<class E>(E) {
      if (job.plan.level == Level::fast) {
        this->template launch<Kernel<E, Level::fast>>(blocks, job);
      } else {
        this->template launch<Kernel<E, Level::small>>(blocks, job);
      }
    });
    this->finish();
  }
};

}  // namespace plait::codec::gpu
