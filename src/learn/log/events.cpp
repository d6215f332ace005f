#include "learn/log/events.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <chrono>
#include <cstdlib>

#include "shm/descriptor.hpp"

namespace plait::learn {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Protocol Buffers' keys: a field's number, then its wire type in three bits.
enum class Key : std::uint8_t {
  event_wall_time = (1 << 3) | 1,
  event_step = (2 << 3) | 0,
  event_file_version = (3 << 3) | 2,
  event_summary = (5 << 3) | 2,
  summary_value = (1 << 3) | 2,
  value_tag = (1 << 3) | 2,
  value_simple = (2 << 3) | 5,
};

/// Under version 2, TensorBoard's Python reader drops the steps that a resumed run repeats only for
/// all tags at once, though each may count its own steps.
constexpr std::string_view file_version = "brain.Event:1";

constexpr auto crc32c_table = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82f63b78);
    table[byte] = crc;
  }
  return table;
}();

std::uint32_t masked_crc32c(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) crc = crc32c_table[(crc ^ byte) & 0xff] ^ (crc >> 8);
  return std::rotr(~crc, 15) + 0xa282ead8;
}

template <class T>
std::string fixed(T value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  return {bytes.begin(), bytes.end()};
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string field(Key key, const std::string& bytes) { return static_cast<char>(key) + bytes; }

std::string sized_field(Key key, std::string_view bytes) {
  return field(key, varint(bytes.size())).append(bytes);
}

std::chrono::nanoseconds since_1970() {
  return std::chrono::system_clock::now().time_since_epoch();
}

std::string event_record(const std::string& fields) {
  const double seconds = std::chrono::duration<double>(since_1970()).count();
  const std::string event = field(Key::event_wall_time, fixed(seconds)) + fields;
  const std::string length = fixed<std::uint64_t>(event.size());
  return length + fixed(masked_crc32c(length)) + event + fixed(masked_crc32c(event));
}

/// TensorBoard reads the files of a folder in the order of their names.
std::string new_file_name() {
  const auto [seconds, nanoseconds] = std::lldiv(since_1970().count(), 1'000'000'000);
  return fmt::format("events.out.tfevents.{:010}.{:09}.{:016x}", seconds, nanoseconds,
                     shm::random_id());
}

}  // namespace

EventFile::EventFile(const std::filesystem::path& folder)
    : file_(folder / new_file_name()),
      unwritten_(event_record(sized_field(Key::event_file_version, file_version))) {}

void EventFile::add(std::string_view tag, std::int64_t step, double value) {
  flush();
  const std::string scalar =
      sized_field(Key::value_tag, tag) + field(Key::value_simple, fixed(static_cast<float>(value)));
  unwritten_ =
      event_record(field(Key::event_step, varint(step)) +
                   sized_field(Key::event_summary, sized_field(Key::summary_value, scalar)));
  flush();
}

void EventFile::flush() {
  std::string_view rest = unwritten_;
  try {
    file_.append(rest);
  } catch (...) {
    unwritten_.erase(0, unwritten_.size() - rest.size());
    throw;
  }
  unwritten_.clear();
}

}  // namespace plait::learn
