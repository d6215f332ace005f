#include "comm/queue.hpp"

#include "core/fail.hpp"

namespace plait::comm {
namespace {

Parts copy_of(const Arguments::Side& side) {
  Parts parts;
  if (side.whole != nullptr) parts.whole = *side.whole;
  parts.counts.assign(side.counts.begin(), side.counts.end());
  parts.list.assign(side.list.begin(), side.list.end());
  return parts;
}

}  // namespace

class Queue::Task final : public Job {
 public:
  Task(Queue& queue, Collective collective, std::function<void()> prepare_inputs)
      : call(std::move(collective)),
        prepare(std::move(prepare_inputs)),
        queue_(queue.weak_from_this()) {
    plan.assign(Arguments(call), queue.group_->topology.rank, queue.group_->topology.size());
  }

  void drive(Timeout timeout) override {
    const auto queue = queue_.lock();
    if (!queue || queue->wait_until([this] { return settled(); }, timeout)) return;
    fail(ErrorCode::timeout, "the wait for {}; the call goes on",
         queue->describe_timeout(plan.pattern().name, timeout.value()));
  }

  const Collective call;
  std::function<void()> prepare;
  Plan plan;

 private:
  std::weak_ptr<Queue> queue_;
};

/// Takes the turn if it is free.
class Queue::Turn {
 public:
  explicit Turn(Queue& queue) : queue_(queue) {
    std::thread::id nobody;
    taken_ = queue.holder_.compare_exchange_strong(nobody, std::this_thread::get_id(),
                                                   std::memory_order_acquire);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (!taken_) return;
    queue_.holder_.store({}, std::memory_order_release);
    queue_.turn_bell_.ring();
    if (queue_.queued_.load(std::memory_order_relaxed) != 0) queue_.work_bell_.ring();
  }

  explicit operator bool() const { return taken_; }

 private:
  Queue& queue_;
  bool taken_;
};

void Queue::run(const Arguments& call) {
  group_->check_usable();
  if (queued_.load(std::memory_order_acquire) == 0) {
    if (const Turn turn(*this); turn) {
      plan_.assign(call, group_->topology.rank, group_->topology.size());
      return executor_.run(plan_, call.timeout);
    }
  }
  const auto task =
      start({call.kind, copy_of(call.input), copy_of(call.output), call.op, call.root, call.timeout,
             call.compression != nullptr ? std::optional(*call.compression) : std::nullopt},
            {});
  try {
    if (!wait_until([&] { return task->settled(); }, call.timeout)) {
      group_->fail(ErrorCode::timeout, describe_timeout(name(call.kind), call.timeout.value()));
    }
  } catch (...) {
    // The tensors are the caller's again only once the task has ended.
    group_->record_current_exception(name(call.kind));
    for (shm::Backoff backoff(turn_bell_, {}); !task->done(); backoff.pause()) run_next();
    throw;
  }
  if (const auto error = task->error()) std::rethrow_exception(error);
}

std::shared_ptr<Job> Queue::start(Collective call, std::function<void()> prepare) {
  if (!group_->failed() || group_->inherited()) group_->check_usable();
  auto task = std::make_shared<Task>(*this, std::move(call), std::move(prepare));
  if (has_turn()) {
    refuse_reentry();
    ++unfinished_;
    run_task(*task);
    return task;
  }
  {
    const std::scoped_lock lock(mutex_);
    if (stopping_) group_->check_usable();
    if (!worker_.joinable() && group_->allows_threads()) {
      worker_ = start_thread("plait-work", [self = shared_from_this()] { self->work(); });
    }
    tasks_.push_back(task);
    ++queued_;
    ++unfinished_;
  }
  work_bell_.ring();
  if (!group_->allows_threads()) task->drive({});
  return task;
}

void Queue::refuse_reentry() const {
  if (in_callback_) return;
  fail(ErrorCode::invalid_argument,
       "this thread is inside a collective of the same group; a signal handler cannot use it");
}

void Queue::run_task(Task& task) {
  const bool was_in_callback = std::exchange(in_callback_, false);
  std::exception_ptr error;
  std::exception_ptr interrupt;
  // Then the task only repeats that failure, which may have been an interrupt.
  const bool failed_before = group_->failed();
  try {
    try {
      if (task.prepare) std::exchange(task.prepare, nullptr)();
    } catch (...) {
      group_->record_current_exception(task.plan.pattern().name);
    }
    executor_.run(task.plan, task.call.timeout);
  } catch (const Error& thrown) {
    const bool interrupted = thrown.code() == ErrorCode::interrupted && !failed_before;
    (interrupted ? interrupt : error) = std::current_exception();
  } catch (...) {
    interrupt = std::current_exception();
  }
  in_callback_ = true;
  --unfinished_;
  // What the interrupt hook threw is for this thread's caller, not for all who hold the work.
  task.finish(interrupt ? group_->failure() : error);
  in_callback_ = was_in_callback;
  if (interrupt && !on_own_thread()) std::rethrow_exception(interrupt);
}

bool Queue::run_next() {
  if (queued_.load(std::memory_order_acquire) == 0) return false;
  const bool nested = has_turn();
  const Turn turn(*this);
  if (!turn && !nested) return false;
  std::shared_ptr<Task> task;
  {
    const std::scoped_lock lock(mutex_);
    if (tasks_.empty()) return false;
    task = std::move(tasks_.front());
    tasks_.pop_front();
    --queued_;
  }
  run_task(*task);
  return true;
}

std::string Queue::describe_timeout(std::string_view action, Seconds timeout) const {
  const auto late = late_neighbours(*group_);
  return fmt::format("{} timed out after {:g} s{}", action, timeout.count(),
                     late.empty() ? "" : ", with no word from " + name_ranks(late));
}

bool Queue::wait_until(const std::function<bool()>& condition, Timeout timeout) {
  if (group_->inherited()) group_->check_usable();
  if (has_turn()) refuse_reentry();
  const auto start = Clock::now();
  Seconds next_check = check_interval;
  for (shm::Backoff backoff(turn_bell_, {tuning::background_yield_for}); !condition();) {
    // A caller with a limit of its own must stay free to give up.
    if ((!timeout || has_turn()) && run_next()) continue;
    const Seconds waited = Clock::now() - start;
    if (timeout && waited > *timeout) return false;
    if (waited > next_check) {
      next_check = waited + 0.9 * check_interval;
      poll_interrupt();
    }
    backoff.pause();
  }
  return true;
}

void Queue::work() {
  constexpr shm::Pace idle{tuning::background_yield_for, Seconds(10)};
  while (!stopping_ || queued_ != 0) {
    for (shm::Backoff backoff(work_bell_, idle); !run_next() && !stopping_;) backoff.pause();
  }
}

void Queue::flush() {
  if (has_turn() && !in_callback_) return;
  wait_until([this] { return queued_ == 0 && (has_turn() || holder_ == std::thread::id()); }, {});
}

void Queue::stop() {
  std::thread worker;
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    worker.swap(worker_);
  }
  if (unfinished_ != 0 || group_->own_seat.phase % 2 != 0) {
    group_->record_failure(
        ErrorCode::aborted,
        fmt::format("rank {} left the group with a collective unfinished", group_->topology.rank));
  }
  work_bell_.ring();
  if (has_turn() && worker.joinable()) worker.detach();
  join_thread(worker);
}

}  // namespace plait::comm
