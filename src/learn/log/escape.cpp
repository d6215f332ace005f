#include "learn/log/escape.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstdint>

#include "learn/store/records.hpp"

namespace plait::learn {
namespace {

constexpr std::size_t longest_name = 200;  // File systems allow 255 bytes, affixes included.

/// The bytes of the first character; 0 if it is a control character, ends a line, or is no UTF-8.
std::size_t visible_length(std::string_view text) {
  const auto first = static_cast<std::uint8_t>(text[0]);
  if (first < 0x80) return first >= 0x20 && first != 0x7f ? 1 : 0;
  const std::size_t length = std::countl_one(first);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  std::uint32_t code = first & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = (code << 6) | (next & 0x3f);
  }
  constexpr std::array<std::uint32_t, 3> least{0xa0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  const bool ends_line = code == 0x2028 || code == 0x2029;
  return code < least[length - 2] || code > 0x10ffff || is_surrogate || ends_line ? 0 : length;
}

template <class IsReserved, class Spell>
std::string escaped(std::string_view text, IsReserved is_reserved, Spell spell) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = is_reserved(text[0]) ? 0 : visible_length(text);
    if (length == 0) {
      result += spell(static_cast<std::uint8_t>(text[0]));
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return result;
}

}  // namespace

std::string printable(std::string_view text) {
  return escaped(
      text, [](char) { return false; },
      [](unsigned byte) { return byte == '\n' ? "\\n" : fmt::format("\\x{:02x}", byte); });
}

std::string percent_encoded(std::string_view text, std::string_view reserved) {
  return escaped(
      text, [&](char c) { return c == '%' || reserved.contains(c); },
      [](unsigned byte) { return fmt::format("%{:02X}", byte); });
}

std::string file_name_for(std::string_view name) {
  if (name.empty()) return "%";
  std::string result = percent_encoded(name, "/\\:");
  if (result[0] == '.') result.replace(0, 1, "%2E");
  if (result.size() <= longest_name) return result;
  std::size_t end = longest_name;
  while ((result[end] & 0xc0) == 0x80) --end;
  return fmt::format("{}~{:016x}", result.substr(0, end), checksum(name));
}

}  // namespace plait::learn
