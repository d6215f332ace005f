#include "learn/export/failure.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "learn/messages.hpp"

namespace plait::learn {

std::string short_cause(std::string_view message) {
  constexpr std::size_t longest = 600;
  constexpr auto none = std::string_view::npos;
  // TorchScript ends its tracebacks with a line such as "RuntimeError: the cause".
  if (const std::size_t mark = message.rfind("<--- HERE"); mark != none) {
    for (std::size_t line = message.find('\n', mark); line != none;
         line = message.find('\n', line + 1)) {
      const std::size_t end = message.find_first_of(" \n", line + 1);
      if (end != none && message[end] == ' ' && message[end - 1] == ':') {
        message.remove_prefix(end + 1);
        break;
      }
    }
  }
  message = message.substr(0, message.find("\nException raised from"));
  std::string text;
  for (const char letter : message.substr(0, longest)) {
    const bool is_space = static_cast<unsigned char>(letter) <= ' ';
    if (!is_space || (!text.empty() && text.back() != ' ')) text += is_space ? ' ' : letter;
  }
  while (text.ends_with(' ') || text.ends_with('.')) text.pop_back();
  return text;
}

std::string describe(Arrays arrays) {
  std::string text;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (i > 0) text += i + 1 < arrays.size() ? ", " : " and ";
    text += fmt::format("{} {}", info(arrays[i].dtype).name, describe(arrays[i].shape));
  }
  return text.empty() ? "no arrays" : text;
}

void refuse_run(const std::string& origin, Arrays inputs, const std::string& cause) {
  const bool is_reversed = current_call().order == IndexOrder::fortran;
  fail(ErrorCode::invalid_argument, "{} failed on {}: {}{}", origin, describe(inputs), cause,
       is_reversed ? " (torch lists extents in the reverse of Fortran's order)" : "");
}

}  // namespace plait::learn
