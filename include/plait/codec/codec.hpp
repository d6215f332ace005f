#pragma once

// Error-bounded and lossless compression of arrays on a CPU or a CUDA device. Every call may be
// made from any number of threads at once. docs/compression.md is the manual.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "plait/core/tensor.hpp"

namespace plait {

namespace codec {
struct Header;
}

/// The values appear in the stream format, so they never change.
enum class Level : std::uint8_t { fast = 1, small = 2 };

/// The most that a finite value may change. Zero is lossless and takes every dtype.
struct ErrorBound {
  double value = 0;
  bool is_relative = false;

  static constexpr ErrorBound absolute(double max_error) { return {max_error, false}; }
  /// A fraction of the distance between the least and the greatest finite value.
  static constexpr ErrorBound relative(double rel_error) { return {rel_error, true}; }
};

/// How a call is run. It never changes the bytes that are written.
struct Execution {
  /// The most CPU threads to use; 0 means one for each core. Small arrays use only the caller's.
  int threads = 0;
  /// The `cudaStream_t` for arrays on a CUDA device. A call returns when its work there is done.
  void* cuda_stream = nullptr;
};

/// The least and greatest finite value; `least > greatest` if there is none.
struct ValueRange {
  double least = std::numeric_limits<double>::infinity();
  double greatest = -std::numeric_limits<double>::infinity();

  constexpr void include(ValueRange other) {
    least = other.least < least ? other.least : least;
    greatest = other.greatest > greatest ? other.greatest : greatest;
  }
};

/// With these two, the parts of a larger array can share one relative bound.
ValueRange finite_range(const TensorView& values, Execution execution = {});
double absolute_bound(double rel_error, ValueRange range);

/// The room that `compress` needs: at most 1% more than the values, plus the header.
std::size_t max_compressed_bytes(const TensorView& values, std::string_view type_name = {});

/// Writes the stream to the start of `out` and returns its size. `out` is contiguous, lies on the
/// device of `values` and has at least `max_compressed_bytes(values, type_name)` bytes. The stream
/// keeps `type_name`, which tells a reader what the elements of an opaque type are.
std::size_t compress(const TensorView& values, const TensorView& out, ErrorBound bound,
                     Level level = Level::small, Execution execution = {},
                     std::string_view type_name = {});

/// The same for values in host memory, into a new vector.
std::vector<std::byte> compress(const TensorView& values, ErrorBound bound,
                                Level level = Level::small, Execution execution = {});

/// A view of a stream whose header has been read. The stream's bytes must outlive it.
class Compressed {
 public:
  /// Throws `corrupt_data` if the bytes are foreign, cut short or have a damaged header.
  explicit Compressed(TensorView stream, Execution execution = {});

  [[nodiscard]] ElementType type() const;
  [[nodiscard]] std::string_view type_name() const;
  [[nodiscard]] std::span<const std::int64_t> shape() const;
  [[nodiscard]] std::int64_t count() const;
  /// The absolute bound that the stream keeps.
  [[nodiscard]] double max_error() const;
  /// None for a lossless stream.
  [[nodiscard]] std::optional<Level> level() const;

  /// Fills `out`, which has `type()` and `count()` elements and lies on the stream's device. Throws
  /// `corrupt_data` on a damaged stream, and may then have written a part of `out`.
  void decompress(const TensorView& out) const;

  /// Fills `out` with the elements from number `first` on, counted row by row. It reads and checks
  /// only the chunks around them.
  void decompress_slice(std::int64_t first, const TensorView& out) const;

 private:
  TensorView stream_;
  Execution execution_;
  std::shared_ptr<const codec::Header> header_;
};

}  // namespace plait
