// A libFuzzer target for the decoder. Each input is decoded as it is, and again with its checksums
// made right, since they would otherwise shield the code behind them.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "codec/cpu/backend.hpp"
#include "codec/header.hpp"
#include "plait/core/error.hpp"

namespace plait::codec {
namespace {

using Bytes = std::vector<std::byte>;

constexpr std::size_t most_bytes = std::size_t{1} << 21;

template <class T>
T read(const Bytes& bytes, std::size_t offset) {
  T value{};
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

void seal(Bytes& bytes, std::size_t first, std::size_t end, Word sum) {
  if (first >= end || end > bytes.size()) return;
  for (std::size_t i = 0; first + 4 * (i + 1) < end; ++i) {
    sum += checksum_term(read<Word>(bytes, first + 4 * i), i);
  }
  std::memcpy(&bytes[end - 4], &sum, 4);
}

void repair(Bytes& bytes) {
  const std::size_t rank = read<std::uint8_t>(bytes, 7);
  seal(bytes, 0, header_bytes(rank, read<Word>(bytes, 32 + 8 * rank)), 0);
  const Header header = read_header(bytes, *cpu::make_backend(1));
  const std::size_t payload = header.bytes() + 8 * header.chunks();
  std::uint64_t start = 0;
  for (std::int64_t chunk = 0; chunk < header.chunks(); ++chunk) {
    const auto entry = read<std::uint64_t>(bytes, header.bytes() + 8 * chunk);
    seal(bytes, payload + 4 * start, payload + 4 * entry_end(entry),
         checksum_start(header.checksum, chunk, entry_descriptor(entry)));
    start = entry_end(entry);
  }
}

/// Stops the program unless a slice is a part of the whole.
void decode(const Bytes& bytes) {
  const Compressed stream(bytes, {.threads = 1});
  const std::size_t size = stream.type().bytes;
  const std::int64_t count = std::min<std::int64_t>(stream.count(), most_bytes / size);
  Bytes whole(count * size);
  stream.decompress_slice(0, {whole.data(), stream.type(), count});
  const std::int64_t first = count / 3;
  Bytes slice(first * size, std::byte{1});
  stream.decompress_slice(first, {slice.data(), stream.type(), first});
  if (!std::equal(slice.begin(), slice.end(), whole.begin() + std::ssize(slice))) std::abort();
}

}  // namespace
}  // namespace plait::codec

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, std::size_t size) {
  plait::codec::Bytes bytes(data, data + size);
  for (const bool repaired : {false, true}) {
    try {
      if (repaired) plait::codec::repair(bytes);
      plait::codec::decode(bytes);
    } catch (const plait::Error& error) {
      if (error.code() != plait::ErrorCode::corrupt_data) throw;
    }
  }
  return 0;
}
