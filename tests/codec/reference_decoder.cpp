#include "codec/reference_decoder.hpp"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>

#include "core/small_float.hpp"

namespace plait::test {
namespace {

using Word = std::uint32_t;
using Bytes = std::span<const std::byte>;
using Triple = std::array<std::size_t, 3>;  // x, y, z

void require(bool kept, const char* rule) {
  if (!kept) throw std::runtime_error(rule);
}

template <class T>
T read(Bytes bytes, std::size_t offset) {
  require(offset + sizeof(T) <= bytes.size(), "a read lies within its part of the stream");
  T value;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

Word mix(Word v) {
  v = (v ^ v >> 16) * 0x85EBCA6B;
  v = (v ^ v >> 13) * 0xC2B2AE35;
  return v ^ v >> 16;
}

/// Checks the last word, and returns what comes before it.
Bytes checked(Bytes bytes, Word sum) {
  const Bytes body = bytes.first(bytes.size() - 4);
  for (std::size_t i = 0; i < body.size() / 4; ++i)
    sum += mix(read<Word>(body, 4 * i) + (i + 1) * 0x9E3779B1);
  require(sum == read<Word>(bytes, body.size()), "the checksum is right");
  return body;
}

struct Bits {
  Bytes bytes;
  std::size_t next = 0;

  Word take(int count) {
    Word value = 0;
    for (int i = 0; i < count; ++i, ++next)
      value |= (read<std::uint8_t>(bytes, next / 8) >> next % 8 & 1U) << i;
    return value;
  }

  Word unary() {
    Word zeros = 0;
    while (take(1) == 0) ++zeros;
    require(zeros < 32, "a unary number is below 32");
    return zeros;
  }

  void planes(Word count, Word* group) {
    for (Word plane = 0; plane < count; ++plane) {
      for (int lane = 0; lane < 32; ++lane) group[lane] |= take(1) << plane;
    }
  }
};

std::vector<std::array<Word, 4>> quads_by_rank() {
  std::vector<std::array<Word, 4>> quads;
  for (int zeros = 3; zeros >= 0; --zeros) {
    for (Word n = 1; n <= 80; ++n) {
      const std::array quad{n % 3, n / 3 % 3, n / 9 % 3, n / 27};
      if (std::ranges::count(quad, 0) == zeros) quads.push_back(quad);
    }
  }
  return quads;
}

std::vector<Word> folded_residuals(Bits bits, bool small, Word descriptor, std::size_t groups) {
  std::vector<Word> modes(128);
  for (std::size_t g = 0; g < groups; g += 32) bits.planes(descriptor >> 13 & 7, &modes[g]);
  modes.resize(groups);
  for (Word& mode : modes) mode += descriptor >> 7 & 63;
  std::vector<Word> folded(32 * groups);
  for (std::size_t g = 0; g < groups; ++g) {
    bits.planes(small ? std::max(modes[g], 2U) - 2 : modes[g], &folded[32 * g]);
  }
  std::vector<Word> flags(groups);
  std::vector<Word> picks(groups);
  for (std::size_t g = 0; small && g < groups; ++g) flags[g] = bits.take(modes[g] == 1 ? 8 : 0);
  for (std::size_t g = 0; g < groups; ++g) picks[g] = bits.take(3 * std::popcount(flags[g]));
  static const auto quads = quads_by_rank();
  for (std::size_t g = 0; small && g < groups; ++g) {
    const std::size_t first_bit = bits.next;
    for (int i = 0; i < 32 && modes[g] >= 2; ++i)
      folded[32 * g + i] |= bits.unary() << (modes[g] - 2);
    for (std::size_t quad = 0; quad < 8; ++quad) {
      if ((flags[g] >> quad & 1) == 0) continue;
      std::ranges::copy(quads.at(8 * bits.unary() + picks[g] % 8), &folded[32 * g + 4 * quad]);
      picks[g] /= 8;
    }
    require(bits.next - first_bit <= 96, "the unary numbers of a group take at most 96 bits");
  }
  while (bits.next % 32 != 0) require(bits.take(1) == 0, "padding is zero");
  require(bits.next == 8 * bits.bytes.size(), "no word is left over");
  return folded;
}

struct Stream {
  int method;
  int dtype;
  std::size_t element_bytes;
  double step;
  Triple field;
  Triple tile;
};

std::uint64_t value_bits(const Stream& stream, Word code, double step) {
  const auto whole = static_cast<std::int32_t>(code);
  if (stream.dtype == 13) return std::bit_cast<std::uint64_t>(whole * step);
  const float value = static_cast<float>(whole) * static_cast<float>(step);
  if (stream.dtype == 10) return Float16::narrow(value);
  return std::bit_cast<Word>(value) >> (stream.dtype == 11 ? 16 : 0);
}

/// The values of a box, packed row by row.
std::vector<std::byte> decode_lossy(const Stream& stream, Bytes chunk, Word descriptor,
                                    Triple box) {
  const auto pop = [&](bool present) {
    if (!present) return Word{0};
    const Word word = read<Word>(chunk, chunk.size() - 4);
    chunk = chunk.first(chunk.size() - 4);
    return word;
  };
  const Word origin = pop((descriptor & 32) != 0);
  const std::size_t run_bytes = stream.element_bytes == 8 ? 12 : 8;
  const std::size_t all_runs_bytes = pop((descriptor & 64) != 0) * run_bytes;
  const std::size_t count = box[0] * box[1] * box[2];
  std::vector<Word> codes = folded_residuals({chunk.first(chunk.size() - all_runs_bytes)},
                                             stream.method == 2, descriptor, (count + 31) / 32);
  for (Word& code : codes) code = code % 2 == 0 ? code / 2 : ~(code / 2);
  for (std::size_t axis = 0, stride = 1; axis < 3; stride *= box[axis++]) {
    for (std::size_t i = 0; i < count && (descriptor >> (1 + axis) & 1) != 0; ++i) {
      if (i / stride % box[axis] > 0) codes[i] += codes[i - stride];
    }
  }
  const double step = (descriptor & 16) != 0 ? std::ldexp(1, std::ilogb(stream.step)) : stream.step;
  std::vector<std::byte> values(count * stream.element_bytes);
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint64_t bits = value_bits(stream, codes[i] + origin, step);
    std::memcpy(&values[i * stream.element_bytes], &bits, stream.element_bytes);
  }
  for (Bytes run = chunk.last(all_runs_bytes); !run.empty(); run = run.subspan(run_bytes)) {
    const std::size_t position = read<Word>(run, 0) % 4096;
    const auto [width, height, depth] = stream.tile;
    const std::size_t first =
        (position / width / height * box[1] + position / width % height) * box[0] +
        position % width;
    for (std::size_t i = 0; i < read<Word>(run, 0) / 4096; ++i) {
      std::memcpy(&values.at((first + i) * stream.element_bytes), &run[4], stream.element_bytes);
    }
  }
  return values;
}

std::vector<std::byte> decode_lossless(const Stream& stream, Bytes chunk, Word descriptor,
                                       std::size_t count) {
  std::vector<std::byte> planes(count * stream.element_bytes);
  require(ZSTD_decompress(planes.data(), planes.size(), chunk.data(),
                          chunk.size() - descriptor / 2) == planes.size(),
          "the frames hold the chunk's bytes");
  std::vector<std::byte> values(planes.size());
  for (std::size_t i = 0; i < planes.size(); ++i)
    values[i % count * stream.element_bytes + i / count] = planes[i];
  return values;
}

Stream read_fields(Bytes header) {
  const auto byte = [&](std::size_t offset) { return read<std::uint8_t>(header, offset); };
  require(std::memcmp(header.data(), "PLTZ\1", 5) == 0,
          "the stream starts with PLTZ and version 1");
  Stream stream{byte(5), byte(6), read<Word>(header, 8), read<double>(header, 24), {1, 1, 1}, {}};
  for (std::size_t from_end = 0; from_end < byte(7); ++from_end) {
    const int axis = stream.method == 0 ? 0
                                        : int{from_end >= byte(14)} +
                                              int{from_end >= std::size_t{byte(14)} + byte(15)};
    stream.field[axis] *= read<std::uint64_t>(header, 32 + 8 * (byte(7) - 1 - from_end));
  }
  stream.tile = {1U << byte(12), 1U << byte(13), 4096U >> (byte(12) + byte(13))};
  if (stream.method == 0) stream.tile = {(1U << 18) / stream.element_bytes, 1, 1};
  return stream;
}

}  // namespace

std::vector<std::byte> reference_decode(std::span<const std::byte> bytes) {
  const std::size_t after_shape = 32 + std::size_t{8} * read<std::uint8_t>(bytes, 7);
  const std::size_t index =
      after_shape + 8 + (std::size_t{7} + read<Word>(bytes, after_shape)) / 8 * 8;
  const Stream stream = read_fields(checked(bytes.first(index), 0));
  const auto [width, height, depth] = stream.field;
  std::vector<Triple> corners;
  for (std::size_t z = 0; z < depth; z += stream.tile[2]) {
    for (std::size_t y = 0; y < height; y += stream.tile[1]) {
      for (std::size_t x = 0; x < width; x += stream.tile[0]) corners.push_back({x, y, z});
    }
  }

  std::vector<std::byte> out(width * height * depth * stream.element_bytes);
  const Bytes payload = bytes.subspan(index + 8 * corners.size());
  std::size_t start = 0;
  for (std::size_t number = 0; number < corners.size(); ++number) {
    const auto entry = read<std::uint64_t>(bytes, index + 8 * number);
    const std::size_t end = 4 * (entry % (std::uint64_t{1} << 40));
    const auto descriptor = static_cast<Word>(entry >> 40);
    const Bytes chunk = checked(payload.subspan(start, end - start),
                                mix(mix(read<Word>(bytes, index - 4) + number) + descriptor));
    start = end;
    const auto [x, y, z] = corners[number];
    const Triple box{std::min(stream.tile[0], width - x), std::min(stream.tile[1], height - y),
                     std::min(stream.tile[2], depth - z)};
    std::vector<std::byte> values(chunk.begin(), chunk.end());
    if (descriptor != 1) {
      values = stream.method == 0 ? decode_lossless(stream, chunk, descriptor, box[0])
                                  : decode_lossy(stream, chunk, descriptor, box);
    }
    const std::size_t row_bytes = box[0] * stream.element_bytes;
    for (std::size_t row = 0; row < box[1] * box[2]; ++row) {
      const std::size_t element = ((z + row / box[1]) * height + y + row % box[1]) * width + x;
      std::memcpy(&out[element * stream.element_bytes], &values.at(row * row_bytes), row_bytes);
    }
  }
  require(start == payload.size(), "the last chunk ends the stream");
  return out;
}

}  // namespace plait::test
