#include "core/plugin.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "core/fail.hpp"

namespace plait {
namespace {

constexpr std::string_view prefix = "libplait_";

std::filesystem::path library_folder() {
  Dl_info place{};
  dladdr(prefix.data(), &place);
  return std::filesystem::path(place.dli_fname).parent_path();
}

void* find_symbol(void* library, const char* symbol) {
  void* address = dlsym(library, symbol);
  if (address == nullptr) fail(ErrorCode::unavailable, "a plug-in is damaged: {}", dlerror());
  return address;
}

}  // namespace

void* plugin_symbol(const std::string& name, const char* symbol) {
  const auto file = library_folder() / fmt::format("{}{}.so", prefix, name);
  if (!std::filesystem::exists(file)) {
    fail(ErrorCode::unavailable,
         "this build of Plait has no {0} plug-in ({1}); install {0} and build Plait again", name,
         file.string());
  }
  // Global, because MPI's own plug-ins look for its symbols there.
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) {
    fail(ErrorCode::unavailable, "could not load the {} plug-in: {}", name, dlerror());
  }
  const std::string_view built_for =
      reinterpret_cast<const char* (*)()>(find_symbol(library, "plait_plugin_version"))();
  if (built_for != PLAIT_VERSION) {
    fail(ErrorCode::unavailable, "{} belongs to Plait {}, but this is {}; build it again",
         file.string(), built_for, PLAIT_VERSION);
  }
  return find_symbol(library, symbol);
}

std::vector<std::string> installed_plugins() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(library_folder())) {
    const std::string stem = entry.path().stem();
    if (stem.starts_with(prefix) && entry.path().extension() == ".so") {
      names.push_back(stem.substr(prefix.size()));
    }
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace plait
