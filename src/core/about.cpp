#include "plait/core/about.hpp"

#include <fmt/format.h>
#include <hwy/targets.h>

#include "core/plugin.hpp"
#include "core/settings.hpp"

namespace plait {

const char* version() noexcept { return PLAIT_VERSION; }

std::vector<std::pair<std::string, std::string>> about() {
  const Settings settings = Settings::from_environment();
  const auto plugins = installed_plugins();
  return {
      {"version", version()},
      {"compiler", __VERSION__},
      {"simd", hwy::TargetName(hwy::SupportedAndGeneratedTargets().front())},
      {"plug-ins", plugins.empty() ? "none" : fmt::format("{}", fmt::join(plugins, ", "))},
      {"timeout", fmt::format("{:g} s", settings.timeout.count())},
      {"single copy", settings.single_copy ? "where the kernel allows it" : "off"},
  };
}

}  // namespace plait
