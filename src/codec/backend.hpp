#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "codec/field.hpp"
#include "codec/grid.hpp"
#include "plait/codec/codec.hpp"

namespace plait::codec {

/// All that coding the chunks of a lossy stream takes from its header. Kernels get it by value.
struct Plan {
  Field field;
  Grid grid;
  Grid binary_grid;
  DType dtype;
  Level level;
  Word header_checksum;
};

/// What follows a stream's header: an index entry for each chunk, then the chunks.
struct Body {
  const std::byte* index;
  std::int64_t chunks;
  std::uint64_t words;  ///< Of all chunks together.

  [[nodiscard]] constexpr const std::byte* payload() const { return index + 8 * chunks; }
};

/// Codes lossy chunks in one device's memory. Arguments have been checked, and no array is empty.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual void copy_to_host(void* target, const void* source, std::size_t bytes) = 0;
  virtual void copy_from_host(void* target, const void* source, std::size_t bytes) = 0;

  /// Returns when all that was asked of the device has been done.
  virtual void finish() = 0;

  virtual ValueRange finite_range(const TensorView& values) = 0;

  /// Writes the body, and returns the number of words in its chunks.
  virtual std::uint64_t encode(const Plan& plan, const TensorView& values, std::byte* index) = 0;

  /// Fills `out` with the elements from `first` on. Returns the number of a damaged chunk, if any.
  virtual std::optional<std::int64_t> decode(const Plan& plan, const Body& body, std::int64_t first,
                                             const TensorView& out) = 0;
};

/// What the CUDA plug-in exports as `plait_open_cuda_codec`. The caller owns the result.
using OpenCudaCodec = Backend*(int device, void* stream);

}  // namespace plait::codec
