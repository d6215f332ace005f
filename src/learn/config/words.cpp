#include "learn/config/words.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

namespace plait::learn {
namespace {

constexpr std::size_t longest_word = 80;

}  // namespace

std::string folded(std::string_view word) {
  std::string result;
  for (const char letter : word) {
    if (letter == ' ' || letter == '\t') continue;
    result += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return result;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  a = a.substr(0, longest_word);
  b = b.substr(0, longest_word);
  std::vector cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

std::string suggest(std::string_view word, const std::vector<std::string>& choices) {
  if (choices.empty()) return "none is taken here";
  const std::string typed = folded(word);
  const auto nearest = std::ranges::min_element(choices, {}, [&](const std::string& choice) {
    const std::string name = folded(choice);
    const std::size_t distance = edit_distance(typed, name);
    // Letters that were only left out count little: "lr" means learning_rate, not eps.
    const bool shortened = typed.starts_with(name[0]) && distance + typed.size() == name.size();
    const bool inside = typed.size() > 2 && name.contains(typed);
    return shortened || inside ? std::min(distance * 100, 150 + distance) : distance * 100;
  });
  return fmt::format("did you mean '{}'? The choices are: {}", *nearest, fmt::join(choices, ", "));
}

std::string quote(std::string_view word) {
  return fmt::format("'{}{}'", word.substr(0, longest_word),
                     word.size() > longest_word ? "..." : "");
}

std::optional<double> parse_number(std::string_view text) {
  std::string plain = folded(text.substr(text.starts_with('+') ? 1 : 0));
  if (text.contains(' ')) return {};
  std::erase(plain, '_');
  std::ranges::replace(plain, 'd', 'e');
  double value = 0;
  const char* end = plain.data() + plain.size();
  const auto [stop, error] = std::from_chars(plain.data(), end, value);
  if (error != std::errc() || stop != end) return {};
  return value;
}

}  // namespace plait::learn
