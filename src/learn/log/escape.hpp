#pragma once

// Users' text, made harmless for where it goes. Each result is valid UTF-8 on one line.

#include <string>
#include <string_view>

namespace plait::learn {

/// For people: control characters become `\n` or `\x1b`.
std::string printable(std::string_view text);

/// For programs: control characters, `%` and the `reserved` characters become `%2C`.
std::string percent_encoded(std::string_view text, std::string_view reserved = {});

/// One part of a path, never empty, hidden or too long. Different names give different results.
std::string file_name_for(std::string_view name);

}  // namespace plait::learn
