#include "comm/launch.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>

#include "core/fail.hpp"
#include "core/plugin.hpp"
#include "core/settings.hpp"

namespace plait {
namespace {

struct Launcher {
  const char* name;
  const char* rank;
  const char* size;
  const char* ranks_here;
  std::array<const char*, 4> job;  ///< Together they tell this job from others on the host.
};

// The innermost launcher first: torchrun and mpirun often run under srun. A Slurm batch script has
// SLURM_PROCID too, but only a step of srun has a task count of its own.
constexpr auto launchers = std::to_array<Launcher>({
    {"torchrun",
     "RANK",
     "WORLD_SIZE",
     "LOCAL_WORLD_SIZE",
     {"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"}},
    {"mpirun",
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}},
    {"mpirun", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", {}},
    {"srun",
     "SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     "SLURM_STEP_TASKS_PER_NODE",
     {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
});

const Launcher* find_launcher() {
  for (const Launcher& launcher : launchers) {
    // srun sets PMI_RANK as well, when it speaks PMI.
    const bool own = launcher.job[0] != nullptr || !environment_text("SLURM_STEP_NUM_TASKS") ||
                     environment_text(launcher.ranks_here);
    if (own && environment_text(launcher.rank) && environment_text(launcher.size)) return &launcher;
  }
  return nullptr;
}

/// MPICH's launcher names no job, but one process of it holds a socket to each rank of a host.
pid_t launcher_process() {
  ucred peer{};
  socklen_t length = sizeof peer;
  const auto socket = static_cast<int>(environment_integer("PMI_FD").value_or(-1));
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 ? peer.pid : getppid();
}

/// The ranks make their communicators in the same order, so a count keeps the meetings apart.
std::string job_name(const Launcher& launcher) {
  static std::atomic<int> meetings{0};
  std::string name;
  for (const char* variable : launcher.job) {
    if (variable != nullptr) name += environment_text(variable).value_or("") + '/';
  }
  if (launcher.job[0] == nullptr) name = std::to_string(launcher_process());
  return fmt::format("plait-meet-{}-{:016x}-{}", geteuid(), std::hash<std::string>()(name),
                     meetings++);
}

/// Open MPI counts ranks in separate network namespaces as local. They can only reach it if it
/// listens beyond loopback.
bool may_span_namespaces(const Launcher& launcher) {
  const auto address = environment_text("PMIX_SERVER_URI2");
  return std::string_view(launcher.rank).starts_with("OMPI_") && address &&
         !address->contains("://127.") && !address->contains("://[::1]");
}

class Alone final : public Bootstrap {
 public:
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 1; }
  std::vector<std::string> allgather(const std::string& mine, Seconds /*timeout*/) override {
    return {mine};
  }
};

}  // namespace

Launch Launch::from_environment() {
  const Launcher* launcher = find_launcher();
  if (launcher == nullptr) return {"alone"};
  const std::int64_t rank = environment_integer(launcher->rank).value_or(0);
  const std::int64_t size = environment_integer(launcher->size).value_or(1);
  if (rank < 0 || rank >= size || size > INT_MAX) {
    fail(ErrorCode::invalid_argument,
         "{} is {} and {} is {}; a rank must be from 0 to the size - 1", launcher->rank, rank,
         launcher->size, size);
  }
  const auto here = environment_text(launcher->ranks_here);
  return {launcher->name, static_cast<int>(rank), static_cast<int>(size),
          (!here || *here == std::to_string(size)) && !may_span_namespaces(*launcher)};
}

namespace comm {

std::unique_ptr<Bootstrap> launcher_bootstrap(Seconds timeout) {
  const Launch launch = Launch::from_environment();
  if (launch.size == 1) return std::make_unique<Alone>();
  if (launch.one_host)
    return socket_bootstrap(job_name(*find_launcher()), launch.rank, launch.size);
  if (launch.launcher == "torchrun") {
    fail(ErrorCode::unavailable,
         "torchrun started this job on several hosts, which only its Python store can join; use "
         "plait.Communicator from Python, or start the job with mpirun or srun");
  }
  auto bootstrap = mpi_bootstrap(nullptr, timeout);
  if (bootstrap->size() != launch.size) {
    fail(ErrorCode::unavailable,
         "{} started {} ranks, but MPI sees {}; use the launcher of the MPI that Plait was built "
         "with, or srun's --mpi option",
         launch.launcher, launch.size, bootstrap->size());
  }
  return bootstrap;
}

std::unique_ptr<Bootstrap> mpi_bootstrap(const int* handle, Seconds timeout) {
  auto* make = plugin_function<MpiBootstrapMaker>("mpi", "plait_mpi_bootstrap");
  return std::unique_ptr<Bootstrap>(make(handle, timeout.count()));
}

}  // namespace comm
}  // namespace plait
