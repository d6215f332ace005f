#include "codec/header.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

#include "core/fail.hpp"

namespace plait::codec {
namespace {

constexpr std::array<char, 4> magic{'P', 'L', 'T', 'Z'};
constexpr std::uint8_t format_version = 1;
constexpr std::uint8_t lossless_method = 0;

/// The start of a header. The shape, the length of the type's name, that name and the checksum
/// follow.
struct Fields {
  std::array<char, 4> magic;
  std::uint8_t version;
  std::uint8_t method;
  DType dtype;
  std::uint8_t rank;
  std::uint32_t element_bytes;
  Tiling tiling;
  double bound;
  double step;
};
static_assert(sizeof(Fields) + 8 == header_bytes(0, 0));

constexpr std::size_t type_name_offset(std::size_t rank) { return sizeof(Fields) + 8 * rank + 4; }

Word word_at(const std::byte* bytes, std::size_t number) {
  Word word = 0;
  std::memcpy(&word, bytes + 4 * number, 4);
  return word;
}

Word header_checksum(const std::byte* header, std::size_t bytes) {
  Word sum = 0;
  for (Word i = 0; i < bytes / 4 - 1; ++i) sum += checksum_term(word_at(header, i), i);
  return sum;
}

bool makes_sense(const Fields& fields, std::span<const std::int64_t> shape) {
  if (static_cast<std::size_t>(fields.dtype) >= dtype_table.size()) return false;
  if (fields.dtype != DType::opaque && fields.element_bytes != info(fields.dtype).bytes)
    return false;
  if (!fits_format(fields.element_bytes, shape)) return false;
  if (fields.method == lossless_method) return fields.bound == 0;
  const auto [tile, x_axes, y_axes] = fields.tiling;
  return fields.method <= static_cast<std::uint8_t>(Level::small) &&
         takes_lossy_bound(fields.dtype) && tile.x_bits >= group_bits &&
         tile.x_bits + tile.y_bits <= tile_bits && x_axes + y_axes <= fields.rank &&
         std::isfinite(fields.bound) && fields.bound >= 0 &&
         is_valid_step(fields.dtype, fields.step);
}

[[noreturn]] void fail_cut_short(std::size_t bytes, std::size_t needed) {
  fail(ErrorCode::corrupt_data,
       "the compressed stream is cut short or damaged: it has {} bytes and needs at least {}",
       bytes, needed);
}

[[noreturn]] void fail_damaged_header() {
  fail(ErrorCode::corrupt_data, "the header of the compressed stream is damaged");
}

void check_length(const Header& header, const TensorView& stream, Backend& backend) {
  const auto chunks = static_cast<std::size_t>(header.chunks());
  const std::size_t index_end = header.bytes() + 8 * chunks;
  if (stream.bytes() < index_end + 4 * chunks)
    fail_cut_short(stream.bytes(), index_end + 4 * chunks);
  if (chunks > std::numeric_limits<std::int32_t>::max()) fail_damaged_header();
  std::uint64_t last_entry = 0;
  if (chunks > 0) {
    backend.copy_to_host(&last_entry, static_cast<std::byte*>(stream.data()) + index_end - 8, 8);
  }
  const std::size_t length = index_end + 4 * entry_end(last_entry);
  if (stream.bytes() < length) fail_cut_short(stream.bytes(), length);
  if (stream.bytes() > length) {
    fail(ErrorCode::corrupt_data,
         "the compressed stream is damaged or followed by other data: it ends after {} of the {} "
         "bytes given",
         length, stream.bytes());
  }
}

}  // namespace

std::int64_t Header::count() const {
  return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

std::int64_t Header::chunks() const {
  return level ? Field(shape, tiling).chunks() : divide_up(count(), chunk_elements());
}

Plan Header::plan() const {
  return {.field = Field(shape, tiling),
          .grid = make_grid(type.dtype, bound, step),
          .binary_grid = make_grid(type.dtype, bound, binary_step(step)),
          .dtype = type.dtype,
          .level = *level,
          .header_checksum = checksum};
}

std::vector<std::byte> Header::seal() {
  const Fields fields{.magic = magic,
                      .version = format_version,
                      .method = level ? static_cast<std::uint8_t>(*level) : lossless_method,
                      .dtype = type.dtype,
                      .rank = static_cast<std::uint8_t>(shape.size()),
                      .element_bytes = type.bytes,
                      .tiling = tiling,
                      .bound = bound,
                      .step = step};
  std::vector<std::byte> sealed(bytes());
  std::memcpy(sealed.data(), &fields, sizeof fields);
  std::ranges::copy(std::as_bytes(std::span(shape)), sealed.begin() + sizeof fields);
  const auto name_bytes = static_cast<Word>(type_name.size());
  std::byte* name = &sealed[type_name_offset(shape.size())];
  std::memcpy(name - 4, &name_bytes, 4);
  std::ranges::copy(std::as_bytes(std::span(type_name)), name);
  checksum = header_checksum(sealed.data(), sealed.size());
  std::memcpy(&sealed[sealed.size() - 4], &checksum, 4);
  return sealed;
}

bool fits_format(std::size_t element_bytes, std::span<const std::int64_t> shape) {
  if (shape.size() > max_rank || element_bytes == 0 || element_bytes > lossless_chunk_bytes) {
    return false;
  }
  // Empty axes count as one, so that no product of extents can overflow.
  std::int64_t room = max_array_bytes / static_cast<std::int64_t>(element_bytes);
  for (const std::int64_t extent : shape) {
    if (extent < 0 || extent > room) return false;
    room /= std::max<std::int64_t>(extent, 1);
  }
  return true;
}

Header read_header(const TensorView& stream, Backend& backend) {
  // One copy from a GPU serves all but a header with a long name.
  std::vector<std::byte> bytes(header_bytes(max_rank, 0));
  const std::size_t known = std::min(bytes.size(), stream.bytes());
  if (known > 0) backend.copy_to_host(bytes.data(), stream.data(), known);
  if (std::memcmp(bytes.data(), magic.data(), std::min(known, magic.size())) != 0) {
    fail(ErrorCode::corrupt_data,
         "these {} bytes are not a stream written by Plait's compress: it would start with PLTZ",
         stream.bytes());
  }
  Fields fields{};
  std::memcpy(static_cast<void*>(&fields), bytes.data(), sizeof fields);
  if (fields.version > format_version) {
    fail(ErrorCode::corrupt_data,
         "the compressed stream has format version {}, and this Plait reads version {}: upgrade "
         "Plait, unless the stream is damaged",
         fields.version, format_version);
  }
  if (fields.rank > max_rank) fail_damaged_header();
  const std::size_t name_offset = type_name_offset(fields.rank);
  const Word name_bytes = word_at(bytes.data(), name_offset / 4 - 1);
  if (name_bytes > max_type_name_bytes) fail_damaged_header();
  const std::size_t size = header_bytes(fields.rank, name_bytes);
  if (stream.bytes() < size) fail_cut_short(stream.bytes(), size);
  if (known < size) {
    bytes.resize(size);
    backend.copy_to_host(bytes.data(), stream.data(), size);
  }

  std::vector<std::int64_t> shape(fields.rank);
  std::copy_n(&bytes[sizeof fields], 8 * shape.size(), reinterpret_cast<std::byte*>(shape.data()));
  const Word checksum = word_at(bytes.data(), size / 4 - 1);
  if (checksum != header_checksum(bytes.data(), size) || fields.version != format_version ||
      !makes_sense(fields, shape)) {
    fail_damaged_header();
  }
  Header header{.type = {fields.dtype, fields.element_bytes},
                .type_name = {reinterpret_cast<const char*>(&bytes[name_offset]), name_bytes},
                .shape = std::move(shape),
                .level = std::nullopt,
                .tiling = fields.tiling,
                .bound = fields.bound,
                .step = fields.step,
                .checksum = checksum};
  if (fields.method != lossless_method) header.level = static_cast<Level>(fields.method);
  check_length(header, stream, backend);
  return header;
}

}  // namespace plait::codec
