#pragma once

// What surrounds every call into torch.

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>
#include <c10/core/AutogradState.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <cstdint>
#include <mutex>
#include <string>

#include "plait/core/error.hpp"

namespace plait::learn {

/// Makes torch use `threads()` threads for calls from this thread, and then what it used before.
class ThreadScope {
 public:
  ThreadScope();
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope();

 private:
  int outer_openmp_;
  int outer_mkl_ = 0;
};

/// Also sets aside the modes of a Python host, such as `no_grad` and `autocast`.
class TorchScope {
 public:
  enum class Mode : std::uint8_t { inference, no_gradients, gradients };

  explicit TorchScope(Mode mode = Mode::no_gradients);
  TorchScope(const TorchScope&) = delete;
  TorchScope& operator=(const TorchScope&) = delete;
  ~TorchScope();

 private:
  ThreadScope threads_;
  c10::impl::ForceDispatchKeyGuard keys_;
  c10::AutogradState outer_;
};

/// Held while Plait uses one of torch's global generators.
std::mutex& generator_mutex();

/// Seeds a device's global generator, which is the only one that dropout takes, and then puts its
/// state back.
class SeedScope {
 public:
  SeedScope(at::Device device, std::uint64_t seed);
  SeedScope(const SeedScope&) = delete;
  SeedScope& operator=(const SeedScope&) = delete;
  ~SeedScope();

 private:
  std::scoped_lock<std::mutex> turn_;
  at::Generator generator_;
  at::Tensor outer_state_;
};

/// In a handler: what went wrong, in a few words. Passes on a `plait::Error`, and makes one of a
/// lack of memory.
std::string current_cause();

/// Runs `work` in a `TorchScope`. A failure of torch's becomes an `Error` that starts with `what`.
template <class Work>
auto with_torch(ErrorCode code, const std::string& what, const Work& work) {
  try {
    const TorchScope scope;
    return work();
  } catch (const std::exception&) {
    throw Error(code, what + ": " + current_cause());
  }
}

}  // namespace plait::learn
