#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "codec/backend.hpp"

namespace plait::codec {

inline constexpr std::size_t max_rank = 64;
inline constexpr std::size_t max_type_name_bytes = std::size_t{1} << 16;
inline constexpr std::int64_t max_array_bytes = std::int64_t{1} << 40;
inline constexpr std::int64_t lossless_chunk_bytes = std::int64_t{1} << 18;

constexpr std::size_t header_bytes(std::size_t rank, std::size_t type_name_bytes) {
  return 40 + 8 * (rank + divide_up<std::size_t>(type_name_bytes, 8));
}

struct Header {
  ElementType type;
  std::string type_name;
  std::vector<std::int64_t> shape;
  std::optional<Level> level;  ///< None for a lossless stream.
  Tiling tiling;
  double bound = 0;
  double step = 0;
  Word checksum = 0;

  [[nodiscard]] std::size_t bytes() const { return header_bytes(shape.size(), type_name.size()); }
  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] std::int64_t chunks() const;
  /// The elements in each chunk of a lossless stream.
  [[nodiscard]] std::int64_t chunk_elements() const { return lossless_chunk_bytes / type.bytes; }
  /// For a lossy stream.
  [[nodiscard]] Plan plan() const;

  /// Sets `checksum` and returns the header's bytes.
  std::vector<std::byte> seal();
};

/// Whether the format can hold such an array.
bool fits_format(std::size_t element_bytes, std::span<const std::int64_t> shape);

/// Reads and checks the header, and that the stream is as long as its index says.
Header read_header(const TensorView& stream, Backend& backend);

}  // namespace plait::codec
