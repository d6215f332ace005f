#include "learn/log/identifier.hpp"

#include <yaml-cpp/yaml.h>

namespace plait::learn {
namespace {

constexpr const char* key = "identifier";

/// In quotes, so that a name such as `12` or `no` stays text.
std::string identifier_line(const std::string& name) {
  YAML::Emitter emitter;
  emitter << YAML::BeginMap << key << YAML::DoubleQuoted << name << YAML::EndMap;
  return std::string(emitter.c_str()) + '\n';
}

/// Not so after braces, an end marker or an indented top level.
bool adds_only_the_key(const std::string& longer, const YAML::Node& original) {
  try {
    YAML::Node root = YAML::Load(longer);
    return root.remove(key) && YAML::Dump(root) == YAML::Dump(original);
  } catch (const YAML::Exception&) {
    return false;
  }
}

}  // namespace

std::string with_identifier(const std::string& configuration, const std::string& name) {
  const std::string line = identifier_line(name);
  YAML::Node root = YAML::Load(configuration);
  root.remove(key);
  std::string longer = configuration + (configuration.ends_with('\n') ? "" : "\n") + line;
  if (adds_only_the_key(longer, root)) return longer;
  root.SetStyle(YAML::EmitterStyle::Block);
  return root.size() == 0 ? line : YAML::Dump(root) + '\n' + line;
}

}  // namespace plait::learn
