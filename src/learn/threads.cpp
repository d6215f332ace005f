#include "learn/threads.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/fail.hpp"
#include "core/settings.hpp"
#include "plait/learn/setup.hpp"

namespace plait::learn {
namespace {

constexpr int max_threads = 4096;

std::atomic<int> chosen{0};
std::atomic<int> by_default{0};
std::atomic<int> known_neighbours{1};

int cores_of(pid_t process) {
  cpu_set_t cores;
  return sched_getaffinity(process, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/// The first number of another program's variable, which may be a list such as "4,2" or "8(x3)".
int leading_number(const char* variable) {
  const long number = std::strtol(environment_text(variable).value_or("").c_str(), nullptr, 10);
  return static_cast<int>(std::clamp<long>(number, 0, max_threads));
}

void check_count(std::int64_t count, const char* name) {
  if (count < 0 || count > max_threads) {
    fail(ErrorCode::invalid_argument, "{} is {}, but must be from 1 to {}, or 0 for the default",
         name, count, max_threads);
  }
}

int default_threads() {
  const std::int64_t wanted = environment_integer("PLAIT_THREADS").value_or(0);
  check_count(wanted, "PLAIT_THREADS");
  if (wanted > 0) return static_cast<int>(wanted);
  if (const int openmp = leading_number("OMP_NUM_THREADS")) return openmp;

  // A launcher may have bound this rank to its share already. Its own cores are those of all ranks.
  const int own = cores_of(0);
  return std::clamp(std::max(own, cores_of(getppid())) / ranks_on_host(), 1, own);
}

}  // namespace

int ranks_on_host() {
  int ranks = known_neighbours;
  for (const char* variable : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "LOCAL_WORLD_SIZE",
                               "PALS_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"}) {
    ranks = std::max(ranks, leading_number(variable));
  }
  return ranks;
}

int threads() {
  if (const int count = chosen.load(std::memory_order_relaxed)) return count;
  if (const int count = by_default.load(std::memory_order_relaxed)) return count;
  return by_default = default_threads();
}

void set_threads(int count) {
  check_count(count, "the number of threads");
  chosen = count;
}

void share_host_with(int ranks) {
  known_neighbours = std::max(ranks, known_neighbours.load());
  by_default = default_threads();
}

}  // namespace plait::learn
