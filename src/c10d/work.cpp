#include "c10d/work.hpp"

#include <algorithm>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "c10d/errors.hpp"

namespace plait::pytorch {
namespace {

std::optional<Tensors> profiled_inputs(const Operands& operands) {
  if (operands.inputs().empty()) return std::nullopt;
  return operands.inputs();
}

std::vector<c10::Device> devices_with_streams(const Tensors& tensors) {
  std::vector<c10::Device> devices;
  for (const at::Tensor& tensor : tensors) {
    if (!tensor.is_cpu()) devices.push_back(tensor.device());
  }
  return devices;
}

}  // namespace

AsyncCall::AsyncCall(std::shared_ptr<Group> group, CallName name, std::uint64_t sequence_number,
                     Operands operands)
    : compat::Work(group->communicator().rank(), name.type,
                   at::hasCallbacks() ? name.title : nullptr, profiled_inputs(operands)),
      group_(std::move(group)),
      sequence_number_(sequence_number),
      operands_(std::move(operands)) {}

Group::Tally& AsyncCall::tally() const {
  const bool only_waits = opType_ == c10d::OpType::RECV || opType_ == c10d::OpType::RECVANYSOURCE;
  return only_waits ? group_->receives : group_->calls;
}

void AsyncCall::follow(plait::Work part, Continuation next) {
  {
    const std::scoped_lock lock(mutex_);
    ++unfinished_;
  }
  const bool continues = next != nullptr;
  if (continues) next_ = std::move(next);
  parts_.push_back(std::move(part));
  ++tally().begun;
  c10::raw::intrusive_ptr::incref(this);
  parts_.back().then([this, continues](const std::exception_ptr& error) {
    const std::shared_ptr<Group> group = group_;
    Group::Tally& parts = tally();
    end_part(continues && !error ? run_next() : error);
    // Callbacks and the release of tensors enter Python, so a rank that exits waits for both.
    c10::raw::intrusive_ptr::decref(this);
    ++parts.ended;
  });
}

std::exception_ptr AsyncCall::run_next() {
  try {
    std::exchange(next_, nullptr)(operands_);
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

void AsyncCall::follow(AsyncCall& other) {
  for (const at::Tensor& tensor : other.operands_.results()) operands_.add_result(tensor);
  parts_.append(other.parts_);
  {
    const std::scoped_lock lock(mutex_);
    ++unfinished_;
  }
  other.getFutureResult()->addCallback(
      [self = c10::intrusive_ptr<AsyncCall>::reclaim_copy(this), &other](c10::ivalue::Future&) {
        self->end_part(other.exception());
      });
}

void AsyncCall::seal(const std::exception_ptr& error) { end_part(error); }

void AsyncCall::end_part(const std::exception_ptr& error) {
  {
    const std::scoped_lock lock(mutex_);
    if (error && !error_) error_ = error;
    if (--unfinished_ > 0) return;
  }
  complete();
}

void AsyncCall::complete() {
  std::exception_ptr error = error_;
  try {
    if (!error) operands_.deliver();
  } catch (...) {
    error = std::current_exception();
  }

  std::unique_lock lock(mutex_);
  if (error) {
    error_ = group_->translate(error);
    outcome_ = is_timeout(error) ? c10d::WorkResult::TIMEOUT : c10d::WorkResult::COMM_ERROR;
  }
  settled_ = true;
  const FuturePtr future = future_;
  const FuturePtr outcome_future = outcome_future_;
  lock.unlock();

  finish(error_);  // Ends the profiler's range.
  if (future) {
    ++group_->futures.ended;
    fulfil(*future);
  }
  if (outcome_future) fulfil_outcome(*outcome_future);
}

void AsyncCall::fulfil(c10::ivalue::Future& future) const {
  try {
    if (error_) {
      future.setError(error_);
    } else {
      future.markCompleted(operands_.results());
    }
  } catch (const std::exception& failure) {
    TORCH_WARN("Plait: a future's callback failed: ", failure.what());
  }
}

void AsyncCall::fulfil_outcome(c10::ivalue::Future& future) const {
  future.markCompleted(static_cast<std::int64_t>(outcome_));
}

bool AsyncCall::isCompleted() {
  if (is_complete()) return true;
  // Asking a part moves it along, which may wait for a thread that needs the host's lock.
  bool done = false;
  group_->unlocked([&] { done = std::ranges::all_of(parts_, &plait::Work::done); });
  return done && is_complete();
}

bool AsyncCall::is_complete() const {
  const std::scoped_lock lock(mutex_);
  return completed_ && (!future_ || future_->completed());
}

bool AsyncCall::isSuccess() const { return !exception(); }

std::exception_ptr AsyncCall::exception() const {
  const std::scoped_lock lock(mutex_);
  return settled_ ? error_ : nullptr;
}

int AsyncCall::sourceRank() const {
  const int source = parts_.size() == 1 ? parts_.front().source() : -1;
  TORCH_CHECK(source >= 0, "Plait: only a receive that is done has a source; wait() for it");
  return source;
}

Tensors AsyncCall::result() {
  TORCH_CHECK(isCompleted(), "Plait: the call has no result yet; wait() for it");
  if (error_) std::rethrow_exception(error_);
  return operands_.results();
}

bool AsyncCall::wait(std::chrono::milliseconds timeout) {
  using Clock = std::chrono::steady_clock;
  if (!is_complete()) {
    const bool limited = timeout > kNoTimeout;
    const auto start = limited ? Clock::now() : Clock::time_point();
    for (const plait::Work& part : parts_) {
      Timeout left;
      if (limited) left = std::max<Seconds>(timeout - (Clock::now() - start), Seconds(1e-3));
      try {
        part.wait(left);
      } catch (const Error& error) {
        if (is_interrupt(error) && !limited) give_up_message();
        // A part's own error reaches `error_` through its callback.
        if (is_interrupt(error) || !(part.error() || is_complete())) {
          std::rethrow_exception(group_->translate(std::current_exception()));
        }
      }
    }
    while (!is_complete()) std::this_thread::yield();
  }
  synchronize();
  if (error_) std::rethrow_exception(error_);
  return true;
}

// Torch's blocking send and recv are such a wait, and their caller goes on to use the tensor.
void AsyncCall::give_up_message() {
  if (!c10d::isP2POp(opType_) || parts_.front().done()) return;
  group_->communicator().abort("it was interrupted in a send or recv");
  while (!isCompleted()) std::this_thread::yield();
}

void AsyncCall::abort() {
  if (!isCompleted()) group_->communicator().abort("one of its calls was aborted");
}

AsyncCall::FuturePtr AsyncCall::getFuture() {
  const std::scoped_lock lock(mutex_);
  if (!future_) {
    future_ = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors(),
                                                       devices_with_streams(operands_.results()));
    if (settled_) {
      fulfil(*future_);
    } else {
      ++group_->futures.begun;
    }
  }
  return future_;
}

AsyncCall::FuturePtr AsyncCall::getFutureResult() {
  const std::scoped_lock lock(mutex_);
  if (!outcome_future_) {
    outcome_future_ = c10::make_intrusive<c10::ivalue::Future>(c10::IntType::get());
    if (settled_) fulfil_outcome(*outcome_future_);
  }
  return outcome_future_;
}

}  // namespace plait::pytorch
