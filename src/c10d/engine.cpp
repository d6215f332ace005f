#include "c10d/engine.hpp"

#include <ATen/record_function.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <limits>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "c10d/waiter_pool.hpp"
#include "plait/core/error.hpp"

namespace plait::pytorch {
namespace {

/// A Gloo wait that expires closes every connection of its group, and Plait has its own deadlines.
/// Gloo adds this to a clock in nanoseconds, which a much larger value would overflow.
constexpr std::chrono::years never{50};

class BackendEngine final : public Engine, public std::enable_shared_from_this<BackendEngine> {
 public:
  BackendEngine(BackendMaker make, const std::string& name, int rank, int size)
      : make_(std::move(make)),
        backend_(make_(name, rank, size)),
        traits_{.name = backend_->getBackendName(),
                .max_tag = std::numeric_limits<int>::max(),
                .needs_polling = false,
                .allows_threads = true} {}

  [[nodiscard]] const Traits& traits() const override { return traits_; }

  std::unique_ptr<Transfer> start(std::span<const Message> messages,
                                  std::function<void()> on_done) override;

  /// Gloo stops reading a connection for good when data comes for a cancelled receive.
  std::shared_ptr<Engine> split(std::uint64_t id, int rank, int size) override {
    return std::make_shared<BackendEngine>(make_, c10::str("split-", id), rank, size);
  }

  /// Ends the wait for `work`.
  void cancel(c10d::Work& work) noexcept {
    try {
      work.abort();
    } catch (const std::exception&) {
      backend_->abort();
    }
  }

 private:
  WorkPtr post(const Message& message) {
    Tensors bytes{at::from_blob(message.data, static_cast<std::int64_t>(message.bytes), at::kByte)};
    if (message.direction == Message::Direction::send) {
      return backend_->send(bytes, message.peer, message.tag);
    }
    if (message.peer == any_source) return backend_->recvAnysource(bytes, message.tag);
    return backend_->recv(bytes, message.peer, message.tag);
  }

  BackendMaker make_;
  c10::intrusive_ptr<c10d::Backend> backend_;
  Traits traits_;
  std::mutex posting_;  ///< A c10d backend takes calls from one thread at a time.
  WaiterPool waiters_;
};

/// Gloo's sends and receives only finish inside `wait`, so a thread waits for each in turn.
class BackendTransfer final : public Transfer {
 public:
  BackendTransfer(std::shared_ptr<BackendEngine> engine, std::function<void()> on_done)
      : engine_(std::move(engine)), on_done_(std::move(on_done)) {}

  BackendTransfer(const BackendTransfer&) = delete;
  BackendTransfer& operator=(const BackendTransfer&) = delete;

  ~BackendTransfer() override {
    std::unique_lock lock(mutex_);
    cancelled_ = true;
    if (state_ == State::running) {
      for (std::size_t i = finished_; i < posted_.size(); ++i) engine_->cancel(*posted_[i].work);
    }
    released_.wait(lock, [this] { return !watched_; });
  }

  void add(WorkPtr work, int peer) { posted_.push_back({std::move(work), peer}); }

  void fail(int peer, const char* reason) {
    const std::string other = peer == any_source ? "another rank" : c10::str("rank ", peer);
    failure_ = c10::str(engine_->traits().name, " lost its connection to ", other, ": ", reason);
    culprit_ = peer;
    state_ = State::failed;
  }

  void watch_on(WaiterPool& pool) {
    const std::scoped_lock lock(mutex_);
    pool.run([this] { watch(); });
    watched_ = true;
  }

  bool test() override {
    const State state = state_;
    if (state == State::failed) throw Error(ErrorCode::engine, failure_);
    return state == State::done;
  }

  [[nodiscard]] std::vector<int> waiting_for() const override {
    if (state_ == State::failed) return {culprit_};
    std::vector<int> peers;
    for (std::size_t i = finished_; i < posted_.size(); ++i) peers.push_back(posted_[i].peer);
    return peers;
  }

 private:
  enum class State : std::uint8_t { running, done, failed };

  struct Posted {
    WorkPtr work;
    int peer;
  };

  void watch() {
    while (state_ == State::running && !cancelled_) {
      if (finished_ == posted_.size()) {
        state_ = State::done;
        break;
      }
      const Posted& next = posted_[finished_];
      try {
        TORCH_CHECK(next.work->wait(never), "the message was aborted");
        ++finished_;
      } catch (const c10::Error& error) {
        fail(next.peer, error.what_without_backtrace());
      } catch (const std::exception& error) {
        fail(next.peer, error.what());
      }
    }
    const std::scoped_lock lock(mutex_);
    if (!cancelled_ && on_done_) on_done_();
    watched_ = false;
    released_.notify_one();
  }

  std::shared_ptr<BackendEngine> engine_;
  std::function<void()> on_done_;
  std::vector<Posted> posted_;
  std::atomic<std::size_t> finished_ = 0;
  std::atomic<State> state_ = State::running;
  std::atomic<bool> cancelled_ = false;
  std::string failure_;  ///< Published by `state_`, like `culprit_`.
  int culprit_ = any_source;

  std::mutex mutex_;
  std::condition_variable released_;
  bool watched_ = false;
};

std::unique_ptr<Transfer> BackendEngine::start(std::span<const Message> messages,
                                               std::function<void()> on_done) {
  auto transfer = std::make_unique<BackendTransfer>(shared_from_this(), std::move(on_done));
  {
    // The user's profile shows Plait's calls, and a range could outlast it here.
    const at::DisableRecordFunctionGuard no_profile;
    const std::scoped_lock lock(posting_);
    for (const Message& message : messages) {
      try {
        transfer->add(post(message), message.peer);
      } catch (const std::exception& error) {
        transfer->fail(message.peer, error.what());
        break;
      }
    }
  }
  transfer->watch_on(waiters_);
  return transfer;
}

}  // namespace

std::shared_ptr<Engine> make_backend_engine(BackendMaker make, int rank, int size) {
  return std::make_shared<BackendEngine>(std::move(make), "engine", rank, size);
}

}  // namespace plait::pytorch
