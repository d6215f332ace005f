#include "comm/mpi/library.hpp"

#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <set>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "shm/per_process.hpp"

namespace plait::mpi {
namespace {

/// A message that has begun to move cannot be cancelled, but it usually ends soon.
constexpr Seconds drain_time{0.3};

struct Open {
  std::mutex mutex;
  std::set<Requests*> requests;
  bool started_here = false;
  std::atomic<bool> abandoned{false};
};

/// MPI_Finalize calls this first.
int cancel_all(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
  auto& open = shm::per_process<Open>();
  const std::scoped_lock lock(open.mutex);
  for (Requests* requests : open.requests) requests->cancel();
  return MPI_SUCCESS;
}

/// MPI_Finalize waits for every rank. After an error it might wait for good, so the launcher is
/// left to end the job.
void finalize_at_exit(int status, void* /*argument*/) {
  const auto& open = shm::per_process<Open>();
  if (status == 0 && open.started_here && !open.abandoned && !finalized()) MPI_Finalize();
}

}  // namespace

void check(int result, std::string_view call) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(result, text.data(), &length);
  fail(ErrorCode::engine, "{} failed: {}", call, text.data());
}

bool finalized() {
  int ended = 0;
  MPI_Finalized(&ended);
  return ended != 0;
}

void ensure_started() {
  if (finalized()) fail(ErrorCode::unavailable, "MPI has been finalized, and cannot start again");
  static std::once_flag once;
  std::call_once(once, [] {
    int started = 0;
    MPI_Initialized(&started);
    if (started == 0) {
      int provided = 0;
      check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided), "MPI_Init_thread");
      shm::per_process<Open>().started_here = true;
      on_exit(finalize_at_exit, nullptr);
    }
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, cancel_all, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  });
}

Requests::Requests(std::size_t count) : handles(count, MPI_REQUEST_NULL), is_receive(count) {
  auto& open = shm::per_process<Open>();
  const std::scoped_lock lock(open.mutex);
  open.requests.insert(this);
}

Requests::~Requests() {
  auto& open = shm::per_process<Open>();
  {
    const std::scoped_lock lock(open.mutex);
    open.requests.erase(this);
  }
  if (!finalized() && !cancel()) open.abandoned = true;
}

bool Requests::cancel() {
  // Only receives: cancelling a send is deprecated, and Open MPI ignores it.
  for (std::size_t i = 0; i < handles.size(); ++i) {
    if (is_receive[i] && handles[i] != MPI_REQUEST_NULL) MPI_Cancel(&handles[i]);
  }
  const auto end = Clock::now() + (shm::per_process<Open>().abandoned ? Seconds(0) : drain_time);
  int done = 0;
  while (MPI_Testall(static_cast<int>(handles.size()), handles.data(), &done,
                     MPI_STATUSES_IGNORE) == MPI_SUCCESS &&
         done == 0 && Clock::now() < end) {
    std::this_thread::yield();
  }
  for (MPI_Request& handle : handles) {
    if (handle != MPI_REQUEST_NULL) MPI_Request_free(&handle);
  }
  return done != 0;
}

}  // namespace plait::mpi
