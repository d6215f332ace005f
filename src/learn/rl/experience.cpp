#include "learn/rl/experience.hpp"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <string>

#include "core/fail.hpp"
#include "learn/threads.hpp"

namespace plait::learn {
namespace {

/// A container or a batch system sets one on this process's control group, or on one above it.
double group_limit(double limit) {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      if (double bytes = 0; std::ifstream("/sys/fs/cgroup" / group / "memory.max") >> bytes) {
        limit = std::min(limit, bytes);
      }
      if (!group.has_relative_path()) break;
    }
  }
  return limit;
}

}  // namespace

void check_finite(Floats values, const char* what) {
  int infinite = 0;  // Counted, with no early exit, so that the loop is vectorised.
  for (const float value : values) infinite |= std::isfinite(value) ? 0 : 1;
  if (infinite == 0) return;
  fail(ErrorCode::invalid_argument, "the {} holds {}, but must be finite, and fit float32", what,
       *std::ranges::find_if_not(values, [](float value) { return std::isfinite(value); }));
}

void check_buffer_fits(double bytes) {
  struct sysinfo machine{};
  sysinfo(&machine);
  rlimit addresses{};
  getrlimit(RLIMIT_AS, &addresses);
  const double shared = group_limit(static_cast<double>(machine.totalram) * machine.mem_unit);
  const double room = std::min(shared / ranks_on_host(), static_cast<double>(addresses.rlim_cur));
  if (bytes > room) {
    fail(ErrorCode::invalid_argument,
         "the buffer would need at least {:.1f} GB, but this process can have {:.1f} GB of memory; "
         "lower its size",
         bytes / 1e9, room / 1e9);
  }
}

}  // namespace plait::learn
