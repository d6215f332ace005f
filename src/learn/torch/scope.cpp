#include "learn/torch/scope.hpp"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <omp.h>
#include <pthread.h>

#include <memory>

#include "core/standard_arithmetic.hpp"
#include "learn/export/failure.hpp"
#include "plait/learn/setup.hpp"

// Null where torch is built without MKL.
extern "C" [[gnu::weak, gnu::visibility("default")]] int MKL_Set_Num_Threads_Local(int count);

namespace plait::learn {
namespace {

/// The keys that c10::InferenceMode would set, on a thread with no other mode.
c10::impl::LocalDispatchKeySet keys_for(TorchScope::Mode mode) {
  c10::impl::LocalDispatchKeySet keys(c10::impl::PODLocalDispatchKeySet{});
  if (mode == TorchScope::Mode::inference) {
    keys.included_ = keys.included_.remove(c10::DispatchKey::ADInplaceOrView);
    keys.excluded_ = keys.excluded_ | c10::autograd_dispatch_keyset;
  }
  return keys;
}

/// The OpenMP threads may be the solver's own, and then trap as its first thread does.
void scope_arithmetic_of_team(bool begins) {
  if (!StandardArithmetic::is_undoing()) return;
#pragma omp parallel if (threads() > 1)
  if (omp_get_thread_num() > 0) {
    thread_local std::unique_ptr<StandardArithmetic> scope;
    scope.reset();
    if (begins) scope = std::make_unique<StandardArithmetic>();
  }
}

/// A forked child has none of OpenMP's threads, but libgomp would wait for them.
void use_one_thread_after_fork() {
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] {
    if (threads() > 1) set_threads(1);
  });
}

thread_local int open_scopes = 0;

}  // namespace

// at::set_num_threads would change every thread's setting, and empty oneDNN's caches. The first
// at::get_num_threads on a thread applies torch's own setting, which must not come after ours.
ThreadScope::ThreadScope() : outer_openmp_(at::get_num_threads()) {
  const int count = threads();
  use_one_thread_after_fork();
  omp_set_num_threads(count);
  if (MKL_Set_Num_Threads_Local != nullptr) outer_mkl_ = MKL_Set_Num_Threads_Local(count);
  if (open_scopes++ == 0) scope_arithmetic_of_team(true);
}

ThreadScope::~ThreadScope() {
  if (--open_scopes == 0) scope_arithmetic_of_team(false);
  if (MKL_Set_Num_Threads_Local != nullptr) MKL_Set_Num_Threads_Local(outer_mkl_);
  omp_set_num_threads(outer_openmp_);
}

TorchScope::TorchScope(Mode mode)
    : keys_(keys_for(mode)), outer_(c10::AutogradState::get_tls_state()) {
  // Without multithreading, a backward pass runs on the caller's thread for every device.
  c10::AutogradState::set_tls_state({/*grad_mode=*/mode == Mode::gradients,
                                     /*inference_mode=*/mode == Mode::inference,
                                     /*fw_grad_mode=*/false, /*multithreading_enabled=*/false});
}

TorchScope::~TorchScope() { c10::AutogradState::set_tls_state(outer_); }

std::mutex& generator_mutex() {
  static std::mutex mutex;
  return mutex;
}

SeedScope::SeedScope(at::Device device, std::uint64_t seed)
    : turn_(generator_mutex()), generator_(at::globalContext().defaultGenerator(device)) {
  const std::scoped_lock lock(generator_.mutex());
  outer_state_ = generator_.get_state();
  generator_.set_current_seed(seed);
}

SeedScope::~SeedScope() {
  const std::scoped_lock lock(generator_.mutex());
  generator_.set_state(outer_state_);
}

std::string current_cause() {
  try {
    throw;
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::system, "torch ran out of memory");
  } catch (const c10::OutOfMemoryError& error) {
    throw Error(ErrorCode::system, short_cause(error.what_without_backtrace()));
  } catch (const c10::Error& error) {
    return short_cause(error.what_without_backtrace());
  } catch (const std::exception& error) {
    return short_cause(error.what());
  }
}

}  // namespace plait::learn
