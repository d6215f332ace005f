#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

#include "plait/core/error.hpp"

namespace plait {

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, fmt::format_string<Args...> text,
                                                 Args&&... args) {
  throw Error(code, fmt::format(text, std::forward<Args>(args)...));
}

/// For a system call that has just set `errno`.
[[noreturn]] inline void fail_system(std::string_view action) {
  fail(ErrorCode::system, "could not {}: {}", action, std::generic_category().message(errno));
}

}  // namespace plait
