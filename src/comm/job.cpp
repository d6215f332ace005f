#include "comm/job.hpp"

#include "core/interrupt.hpp"

namespace plait {
namespace comm {

void Job::then(Work::Callback callback) {
  {
    const std::scoped_lock lock(mutex_);
    if (!done()) return callbacks_.push_back(std::move(callback));
  }
  callback(error_);
}

void Job::finish(std::exception_ptr error) noexcept {
  std::vector<Work::Callback> callbacks;
  {
    const std::scoped_lock lock(mutex_);
    error_ = std::move(error);
    finisher_ = std::this_thread::get_id();
    callbacks.swap(callbacks_);
    state_.store(callbacks.empty() ? State::settled : State::done, std::memory_order_release);
  }
  for (const auto& callback : callbacks) {
    try {
      callback(error_);
    } catch (...) {  // NOLINT(bugprone-empty-catch): nobody is there to hear it
    }
  }
  callbacks.clear();
  state_.store(State::settled, std::memory_order_release);
}

}  // namespace comm

void Work::wait(Timeout timeout) const {
  if (!job_->settled()) job_->drive(timeout ? checked_timeout(*timeout) : timeout);
  if (const auto error = job_->error()) std::rethrow_exception(error);
}

bool Work::done() const {
  if (!job_->done()) job_->nudge();
  return job_->done();
}

std::exception_ptr Work::error() const { return job_->error(); }

int Work::source() const { return job_->done() ? job_->source : any_source; }

void Work::then(Callback callback) const { job_->then(std::move(callback)); }

}  // namespace plait
