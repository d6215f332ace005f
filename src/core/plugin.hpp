#pragma once

#include <string>
#include <vector>

namespace plait {

/// Loads `libplait_<name>.so` from libplait's own folder and returns its function `symbol`. Throws
/// `unavailable` if it is missing, cannot be loaded or belongs to another version.
void* plugin_symbol(const std::string& name, const char* symbol);

template <class Function>
Function* plugin_function(const std::string& name, const char* symbol) {
  return reinterpret_cast<Function*>(plugin_symbol(name, symbol));
}

/// The names of the plug-ins that lie beside libplait.
std::vector<std::string> installed_plugins();

}  // namespace plait

/// Each plug-in says this once.
#define PLAIT_DEFINE_PLUGIN() \
  extern "C" const char* plait_plugin_version() { return PLAIT_VERSION; }
