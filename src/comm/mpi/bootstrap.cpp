#include <dlfcn.h>

#include <type_traits>

#include "comm/launch.hpp"
#include "comm/mpi/library.hpp"
#include "core/fail.hpp"
#include "core/plugin.hpp"
#include "shm/bell.hpp"

namespace plait::mpi {
namespace {

/// MPI cannot cancel a collective, so its buffers must outlive a wait that is given up.
template <class Buffers, class Start>
Buffers run_collective(Buffers initial, Seconds timeout, Start start) {
  auto* buffers = new Buffers(std::move(initial));
  MPI_Request request = MPI_REQUEST_NULL;
  check(start(*buffers, &request), "joining the other MPI ranks");
  const auto begin = Clock::now();
  shm::Bell silent;
  for (shm::Backoff backoff(silent, {Seconds(0.002), Seconds(0.01), true});; backoff.pause()) {
    int done = 0;
    check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "joining the other MPI ranks");
    if (done != 0) return std::move(*std::unique_ptr<Buffers>(buffers));
    const Seconds waited = Clock::now() - begin;
    if (waited > check_interval) poll_interrupt();
    if (waited > timeout) {
      fail(ErrorCode::timeout, "timed out after {:g} s waiting for the other MPI ranks to join",
           timeout.count());
    }
  }
}

class MpiBootstrap final : public Bootstrap {
 public:
  MpiBootstrap(MPI_Comm original, Seconds timeout) {
    // A copy keeps Plait's messages apart from the program's, and lets errors be returned.
    communicator_ = run_collective<MPI_Comm>(
        MPI_COMM_NULL, timeout,
        [&](auto& copy, auto* request) { return MPI_Comm_idup(original, &copy, request); });
    engine_ = mpi::make_engine(communicator_);
    MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(communicator_, &rank_);
    MPI_Comm_size(communicator_, &size_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  std::vector<std::string> allgather(const std::string& mine, Seconds timeout) override {
    std::string all(mine.size() * size_, '\0');
    all.replace(mine.size() * rank_, mine.size(), mine);
    all = run_collective(std::move(all), timeout, [&](std::string& buffer, auto* request) {
      return MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, buffer.data(), static_cast<int>(mine.size()),
                            MPI_BYTE, communicator_, request);
    });
    std::vector<std::string> parts(size_);
    for (int rank = 0; rank < size_; ++rank)
      parts[rank] = all.substr(rank * mine.size(), mine.size());
    return parts;
  }

  std::shared_ptr<Engine> make_engine() override { return engine_; }

 private:
  MPI_Comm communicator_;
  std::shared_ptr<Engine> engine_;
  int rank_ = 0;
  int size_ = 0;
};

/// The program's MPI would answer this plug-in's calls, and crash on another MPI's handles.
void check_same_library() {
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(&check_same_library), &plugin);
  const std::unique_ptr<void, int (*)(void*)> self(dlopen(plugin.dli_fname, RTLD_LAZY), dlclose);
  Dl_info linked{};
  Dl_info in_use{};
  if (dladdr(dlsym(self.get(), "PMPI_Init"), &linked) != 0 &&
      dladdr(dlsym(RTLD_DEFAULT, "PMPI_Init"), &in_use) != 0 &&
      linked.dli_fbase != in_use.dli_fbase) {
    fail(ErrorCode::unavailable,
         "the program uses the MPI in {}, but Plait was built for {}; build Plait again with the "
         "program's mpicc first on the PATH",
         in_use.dli_fname, linked.dli_fname);
  }
}

MPI_Comm users_communicator(int handle) {
  int started = 0;
  MPI_Initialized(&started);
  if (started == 0)
    fail(ErrorCode::invalid_argument, "call MPI_Init before passing a communicator");
  ensure_started();
  MPI_Comm communicator = MPI_Comm_f2c(handle);
  int between_groups = 0;
  // Open MPI turns an unknown handle into a null pointer.
  if (communicator == MPI_COMM_NULL || communicator == MPI_Comm{} ||
      MPI_Comm_test_inter(communicator, &between_groups) != MPI_SUCCESS || between_groups != 0) {
    fail(ErrorCode::invalid_argument, "{} is not the Fortran handle of an MPI intracommunicator",
         handle);
  }
  return communicator;
}

}  // namespace

PLAIT_DEFINE_PLUGIN()

extern "C" Bootstrap* plait_mpi_bootstrap(const int* handle, double timeout_seconds) {
  check_same_library();
  if (handle == nullptr) ensure_started();
  return new MpiBootstrap(handle != nullptr ? users_communicator(*handle) : MPI_COMM_WORLD,
                          Seconds(timeout_seconds));
}
static_assert(std::is_same_v<decltype(plait_mpi_bootstrap), comm::MpiBootstrapMaker>);

}  // namespace plait::mpi
