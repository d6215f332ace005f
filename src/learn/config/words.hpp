#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace plait::learn {

/// In lower case and without blanks.
std::string folded(std::string_view word);

/// How many letters must be added, dropped, changed or swapped to turn one word into the other.
std::size_t edit_distance(std::string_view a, std::string_view b);

/// "did you mean 'x'? The choices are: ..."
std::string suggest(std::string_view word, const std::vector<std::string>& choices);

/// Short enough for a message, and in quotes.
std::string quote(std::string_view word);

/// Also takes `1_000`, `+1` and Fortran's `1d-3`.
std::optional<double> parse_number(std::string_view text);

}  // namespace plait::learn
