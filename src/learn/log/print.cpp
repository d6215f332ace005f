#include <fmt/core.h>

#include <cstdio>
#include <exception>

#include "learn/log.hpp"
#include "learn/log/escape.hpp"

namespace plait::learn {
namespace {

void print_line(std::FILE* stream, const char* level, std::string_view text) noexcept {
  try {
    const std::string line = fmt::format("PLAIT::{}: {}\n", level, printable(text));
    // From an empty buffer the line leaves in one write, so that other ranks' output cannot cut it.
    flockfile(stream);
    std::fflush(stream);
    std::fwrite(line.data(), 1, line.size(), stream);
    std::fflush(stream);
    funlockfile(stream);
  } catch (const std::exception&) {
    std::fprintf(stream, "PLAIT::%s: no memory is left for this message\n", level);
  }
}

}  // namespace

void print_info(std::string_view text) noexcept { print_line(stdout, "INFO", text); }
void print_warning(std::string_view text) noexcept { print_line(stderr, "WARN", text); }
void print_error(std::string_view text) noexcept { print_line(stderr, "ERROR", text); }

}  // namespace plait::learn
