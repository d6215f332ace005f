#include "codec/cpu/backend.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <vector>

#include "codec/cpu/chunks.hpp"
#include "codec/cpu/elements.hpp"
#include "codec/cpu/lossy.hpp"
#include "codec/cpu/values.hpp"

namespace plait::codec::cpu {
namespace {

ValueRange range_of_part(const TensorView& values, std::int64_t first, std::int64_t count) {
  if (is_plain(values)) return finite_range(values.dtype(), address(values, first), count);
  alignas(64) std::array<std::byte, sizeof(double) * tile_values> gathered;
  elements(values, first, count).read(gathered.data());
  return finite_range(values.dtype(), gathered.data(), count);
}

/// The same elements, with the axes ordered as they lie in memory.
TensorView in_memory_order(const TensorView& view) {
  if (view.contiguous()) return view;
  std::vector<Axis> axes(view.axes().begin(), view.axes().end());
  std::ranges::sort(axes, {}, [](const Axis& axis) { return -std::abs(axis.stride); });
  std::vector<std::int64_t> shape(axes.size());
  std::vector<std::int64_t> strides(axes.size());
  std::ranges::transform(axes, shape.begin(), &Axis::extent);
  std::ranges::transform(axes, strides.begin(), &Axis::stride);
  return {view.data(), view.type(), shape, strides};
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(int threads) : threads_(threads) {}

  void copy_to_host(void* target, const void* source, std::size_t bytes) override {
    std::memcpy(target, source, bytes);
  }
  void copy_from_host(void* target, const void* source, std::size_t bytes) override {
    copy_to_host(target, source, bytes);
  }
  void finish() override {}

  ValueRange finite_range(const TensorView& array) override {
    const TensorView values = in_memory_order(array);
    const Workload work{divide_up<std::int64_t>(values.count(), tile_values),
                        std::size_t{tile_values} * values.type().bytes, threads_};
    Batches batches(work);
    ValueRange whole;
    std::mutex mutex;
    run_on_threads(work.threads(), [&] {
      ValueRange own;
      while (const auto batch = batches.take()) {
        for (std::int64_t chunk = batch->first; chunk < batch->first + batch->count; ++chunk) {
          const std::int64_t first = chunk * tile_values;
          own.include(range_of_part(values, first,
                                    std::min<std::int64_t>(tile_values, values.count() - first)));
        }
      }
      const std::scoped_lock lock(mutex);
      whole.include(own);
    });
    return whole;
  }

  std::uint64_t encode(const Plan& plan, const TensorView& values, std::byte* index) override {
    return encode_lossy(plan, values, index, threads_);
  }

  std::optional<std::int64_t> decode(const Plan& plan, const Body& body, std::int64_t first,
                                     const TensorView& out) override {
    return decode_lossy(plan, body, first, out, threads_);
  }

 private:
  int threads_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(int threads) { return std::make_unique<CpuBackend>(threads); }

}  // namespace plait::codec::cpu
