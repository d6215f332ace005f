#include "comm/mailroom.hpp"

#include "comm/plan.hpp"
#include "comm/watch.hpp"
#include "core/fail.hpp"

namespace plait::comm {
namespace {

/// A process that ends through `_exit` looks killed, so a wait for other ranks gets this long.
constexpr Seconds bystander_time{0.5};

/// Most letters are waited for at once. So after one is started, the background thread looks this
/// often for a while, and no caller pays for waking it.
constexpr std::chrono::microseconds look_interval{500};
constexpr int looks_before_sleep = 20;

constexpr std::chrono::milliseconds flood_gap{2};

}  // namespace

class Mailroom::Posted final : public Letter {
 public:
  Posted(Mailroom& mailroom, const Request& request)
      : Letter(request.tensor, request.peer, request.tag, request.is_send),
        mailroom_(mailroom.weak_from_this()) {}

  void drive(Timeout timeout) override {
    if (const auto owner = mailroom_.lock()) owner->wait(*this, timeout, !timeout);
  }
  void nudge() override {
    if (const auto owner = mailroom_.lock(); owner && !owner->group_->inherited())
      owner->progress();
  }

 private:
  std::weak_ptr<Mailroom> mailroom_;
};

class Mailroom::MailWatch final : public Watch {
 public:
  /// `on_wait` gets the time waited at each check.
  MailWatch(Mailroom& mailroom, std::function<void(Seconds)> on_wait)
      : Watch(*mailroom.group_), mailroom_(mailroom), on_wait_(std::move(on_wait)) {}

  template <class Condition>
  void until_true(Condition condition) {
    const auto ready = [&] {
      if (!condition()) mailroom_.progress();
      return condition();
    };
    if (group_.channel) return wait_slowly(group_.own_seat.mail_bell, std::ref(ready), true);
    until(group_.own_seat.mail_bell, ready);
  }

 private:
  void observe() override {
    mailroom_.sort([&](Sorter& sorter) { departed_ = sorter.find_departed(); });
    for (int seat = 0; seat < group_.topology.seats() && !dead_seat_; ++seat) {
      if (group_.presence(seat) == Group::Presence::died) dead_seat_ = seat;
    }
  }

  void judge(Seconds waited) override {
    mailroom_.sort([&](Sorter& sorter) { sorter.end_letters_for(departed_); });
    if (dead_seat_ && !dead_since_) dead_since_ = waited;
    if (dead_seat_ && dead_since_ && waited - *dead_since_ > bystander_time) {
      group_.fail(ErrorCode::peer_lost, group_.describe_loss(*dead_seat_, "a send or recv"));
    }
    on_wait_(waited);
  }

  Mailroom& mailroom_;
  std::function<void(Seconds)> on_wait_;
  std::vector<int> departed_;
  std::optional<int> dead_seat_;
  std::optional<Seconds> dead_since_;
};

/// Runs `action` under the lock, then finishes what it has ended. Only an interrupt comes out; an
/// error fails the group and ends every letter.
template <class Action>
void Mailroom::sort(Action action) {
  if (sorting_thread_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
    fail(ErrorCode::invalid_argument,
         "this thread is inside a recv of the same group; a signal handler cannot use it");
  }
  std::unique_lock lock(mutex_);
  std::exception_ptr interrupt;
  sorting_thread_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  try {
    if (!stopped_.load(std::memory_order_relaxed) && !group_->failed()) action(sorter_);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::interrupted) interrupt = std::current_exception();
    group_->record_current_exception("a send or recv");
  } catch (...) {
    interrupt = std::current_exception();
    group_->record_current_exception("a send or recv");
  }
  sorting_thread_.store({}, std::memory_order_relaxed);
  if (group_->failed() && !sorter_.open().empty()) {
    group_->await_notices();
    sorter_.end_all(group_->failure());
  }
  open_.store(sorter_.open().size(), std::memory_order_relaxed);
  while (!sorter_.ended.empty()) {
    // Oldest first, one at a time: a callback may post more.
    const auto [letter, error] = std::move(sorter_.ended.front());
    sorter_.ended.pop_front();
    const bool last = sorter_.ended.empty();
    lock.unlock();
    letter->finish(error);
    group_->own_seat.mail_bell.ring();
    if (last) break;
    lock.lock();
  }
  if (interrupt && !on_own_thread()) std::rethrow_exception(interrupt);
}

void Mailroom::progress() {
  sort([](Sorter& sorter) { sorter.progress(); });
}

void Mailroom::check() {
  // With letters open, their waiter or the background thread does this. A callback of theirs must
  // not run inside a collective.
  if (open_ != 0 && group_->allows_threads()) return;
  // A sender that a full ring has held up probably has more, so this stays while mail comes.
  const auto start = Clock::now();
  for (auto now = start, last_mail = start - flood_gap; now - start < check_interval / 2;
       std::this_thread::yield()) {
    sort([&](Sorter& sorter) {
      const std::size_t before = sorter.early_messages();
      sorter.progress();
      if (sorter.early_messages() > before) last_mail = now;
    });
    now = Clock::now();
    if (now - last_mail >= flood_gap) return;
  }
}

void Mailroom::check_request(const Request& request) const {
  const std::string_view call = request.is_send ? "send" : "recv";
  if (request.is_send || request.peer != any_source) {
    check_rank(request.peer, group_->topology.size(), request.is_send ? "destination" : "source");
  }
  check_tensor(request.tensor, !request.is_send, call);
  if (request.compression != nullptr) {
    check_compression(*request.compression, request.tensor);
    if (!request.compression->residual.empty()) {
      fail(ErrorCode::invalid_argument, "a send takes no residual; only allreduce does");
    }
  }
  if (!request.is_send && Region(request.tensor).may_repeat()) {
    fail(ErrorCode::invalid_argument,
         "recv cannot fill an expanded tensor, whose elements share memory; pass a contiguous one");
  }
}

std::shared_ptr<Letter> Mailroom::post(const Request& request) {
  const std::shared_ptr<Letter> letter = std::make_shared<Posted>(*this, request);
  if (request.compression != nullptr && !group_->topology.is_near(request.peer)) {
    const ElementType type = request.tensor.type();
    letter->coding.emplace(type, *request.compression,
                           range_for(*request.compression, type, Region(request.tensor)));
  }
  bool posted = false;
  sort([&](Sorter& sorter) {
    posted = true;
    sorter.post(letter);
    if (!request.is_send && !sorter.open().empty()) sorter.progress();
  });
  if (!posted && !group_->failed()) group_->check_usable();
  if (!posted) letter->finish(group_->failure());
  return letter;
}

int Mailroom::run(const Request& request, Timeout timeout) {
  group_->check_usable();
  check_request(request);
  if (timeout) checked_timeout(*timeout);
  bool done = false;
  sort([&](Sorter& sorter) {
    done = request.is_send ? sorter.send_now(request.tensor, request.peer, request.tag)
                           : sorter.receive_now(request.tensor, request.peer, request.tag);
  });
  if (done) return request.peer;
  const auto letter = post(request);
  try {
    if (!letter->done()) wait(*letter, timeout, true);
  } catch (...) {
    // The tensor is the caller's again only once the letter has ended.
    group_->record_current_exception(request.is_send ? "send" : "recv");
    progress();
    throw;
  }
  if (const auto error = letter->error()) std::rethrow_exception(error);
  return letter->peer;
}

std::shared_ptr<Job> Mailroom::start(const Request& request) {
  if (!group_->failed() || group_->inherited()) group_->check_usable();
  check_request(request);
  const auto letter = post(request);
  if (letter->done() || !group_->allows_threads()) return letter;
  if (started_++ == 0) {
    const std::scoped_lock lock(mutex_);
    if (!stopped_)
      worker_ = start_thread("plait-mail", [self = shared_from_this()] { self->work(); });
  }
  work_bell_.ring();
  return letter;
}

void Mailroom::wait(Letter& letter, Timeout timeout, bool fails_group) {
  if (group_->inherited()) group_->check_usable();
  const Seconds limit = timeout.value_or(group_->timeout.load(std::memory_order_relaxed));
  const auto check_time = [&](Seconds waited) {
    if (waited < limit || letter.done()) return;
    std::string text;
    sort([&](Sorter& /*sorter*/) {
      text = fmt::format("{} timed out after {:g} s", letter.describe(), limit.count());
    });
    if (fails_group || group_->failed()) group_->fail(ErrorCode::timeout, text);
    fail(ErrorCode::timeout, "the wait for {}; the call goes on", text);
  };
  waiters_.fetch_add(1, std::memory_order_relaxed);
  const std::unique_ptr<std::atomic<int>, void (*)(std::atomic<int>*)> leave(
      &waiters_, [](std::atomic<int>* count) { count->fetch_sub(1, std::memory_order_relaxed); });
  try {
    MailWatch(*this, std::ref(check_time)).until_true([&] { return letter.settled(); });
  } catch (const Error&) {
    if (group_->failed()) progress();
    throw;
  }
}

void Mailroom::work() {
  const auto needed = [this] { return open_ != 0 && waiters_ == 0 && !stopped_; };
  std::uint64_t seen = 0;
  for (int idle_looks = 0; !stopped_; std::this_thread::sleep_for(look_interval)) {
    if (needed()) {
      try {
        MailWatch(*this, [](Seconds) {}).until_true([&] { return !needed(); });
      } catch (...) {
        group_->record_current_exception("a send or recv");
        progress();
      }
    }
    idle_looks = std::exchange(seen, started_) == started_ ? idle_looks + 1 : 0;
    if (idle_looks < looks_before_sleep) continue;
    // A waiter that leaves rings no bell, so open letters keep the naps short.
    const bool any_open = open_ != 0;
    shm::Backoff backoff(work_bell_, {{}, any_open ? check_interval : Seconds(10)});
    while (started_ == seen && !stopped_ && !needed() && any_open == (open_ != 0)) backoff.pause();
  }
}

void Mailroom::flush() {
  const Seconds limit = group_->timeout;
  bool owes = true;
  MailWatch(*this, [&](Seconds waited) {
    if (waited < limit) return;
    group_->fail(ErrorCode::timeout,
                 fmt::format("close timed out after {:g} s on rank {}, whose send was not received",
                             limit.count(), group_->topology.rank));
  }).until_true([&] {
    owes = false;
    sort([&](Sorter& sorter) { owes = sorter.owes(); });
    return !owes;
  });
}

void Mailroom::stop() {
  std::thread worker;
  sort([&](Sorter& sorter) {
    if (!sorter.owes()) return;
    group_->fail(ErrorCode::aborted, fmt::format("rank {} left the group with a message unfinished",
                                                 group_->topology.rank));
  });
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
    worker.swap(worker_);
    sorter_.end_all(
        sorter_.open().empty()
            ? nullptr
            : std::make_exception_ptr(Error(ErrorCode::aborted, "the communicator was closed")));
  }
  progress();
  work_bell_.ring();
  group_->own_seat.mail_bell.ring();
  join_thread(worker);
}

}  // namespace plait::comm
