#include "learn/config/sections.hpp"

namespace plait::learn {

std::string resolve(const Source& config) {
  return Section::read(config, [](Section& top) { read_model(top); });
}

}  // namespace plait::learn
