#include "core/stack_trace.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>

namespace plait {
namespace {

std::string describe_frame(void* address) {
  Dl_info place{};
  if (dladdr(address, &place) == 0) return fmt::format("{}", address);
  const char* symbol = place.dli_sname != nullptr ? place.dli_sname : "?";
  const std::unique_ptr<char, void (*)(void*)> readable(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  return fmt::format("{} ({}+{:#x})", readable ? readable.get() : symbol, place.dli_fname,
                     static_cast<char*>(address) - static_cast<char*>(place.dli_fbase));
}

}  // namespace

void print_stack_trace(std::string_view heading) {
  std::array<void*, 64> frames{};
  const auto depth = static_cast<std::size_t>(backtrace(frames.data(), frames.size()));
  std::string text = fmt::format("plait: native stack of: {}\n", heading);
  for (void* frame : std::span(frames).first(depth)) {
    text += fmt::format("  {}\n", describe_frame(frame));
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace plait
