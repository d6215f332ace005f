#include <sstream>

#include "learn/config/sections.hpp"
#include "learn/log.hpp"
#include "learn/rl/specs.hpp"

namespace plait::learn {

std::string resolve(const Source& config) {
  return Section::read(config, [](Section& top) {
    describes_agent(top) ? void(read_agent(top)) : void(read_model(top));
  });
}

std::string shared_settings(const std::string& resolved) {
  std::istringstream lines(resolved);
  std::string kept;
  bool is_own = false;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(' ')) is_own = line == "general:" || line.ends_with("_buffer:");
    if (!is_own && !line.contains(" filename:")) kept += line;
  }
  return kept;
}

void print_settings(const std::string& name, const std::string& resolved) {
  print_info("the settings of " + name + ":");
  std::istringstream lines(resolved);
  for (std::string line; std::getline(lines, line);) print_info("  " + line);
}

}  // namespace plait::learn
