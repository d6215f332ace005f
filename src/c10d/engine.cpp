#include "c10d/engine.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "c10d/connections.hpp"
#include "plait/core/error.hpp"

namespace plait::pytorch {
namespace {

/// A transfer that lasts longer makes sure that its connection is still open.
constexpr std::chrono::milliseconds usual_transfer_time{250};

class BackendEngine final : public Engine, public std::enable_shared_from_this<BackendEngine> {
 public:
  BackendEngine(BackendMaker make, const std::string& name, int rank, int size)
      : make_(std::move(make)),
        connections_(make_(name, rank, size)),
        traits_{.name = connections_.backend().getBackendName(),
                .max_tag = Connections::max_tag,
                .needs_polling = false,
                .allows_threads = true} {}

  [[nodiscard]] const Traits& traits() const override { return traits_; }

  std::unique_ptr<Transfer> start(std::span<const Message> messages,
                                  std::function<void()> on_done) override;

  /// Gloo stops reading a connection for good when data comes for a cancelled receive.
  std::shared_ptr<Engine> split(std::uint64_t id, int rank, int size) override {
    return std::make_shared<BackendEngine>(make_, c10::str("split-", id), rank, size);
  }

  Connections& connections() { return connections_; }

 private:
  BackendMaker make_;
  Connections connections_;
  Traits traits_;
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
      for (std::size_t i = finished_; i < posted_.size(); ++i) {
        engine_->connections().cancel(*posted_[i].work);
      }
    }
    released_.wait(lock, [this] { return !watched_; });
    if (finished_ < sends_end_) engine_->connections().hang_up();
  }

  void start(std::span<const Engine::Message> messages) {
    for (const Engine::Message& message : messages) {
      try {
        posted_.push_back({engine_->connections().post(message), message.peer});
      } catch (const std::exception& error) {
        fail(message.peer, error.what());
        break;
      }
      if (message.direction == Engine::Message::Direction::send) sends_end_ = posted_.size();
    }
    const std::scoped_lock lock(mutex_);
    engine_->connections().wait_in_background([this] { watch(); });
    watched_ = true;
  }

  bool test() override {
    const State state = state_;
    if (state == State::failed) throw Error(ErrorCode::engine, failure_);
    if (state == State::done) return true;
    if (!cut_off_ && std::chrono::steady_clock::now() - started_ > usual_transfer_time) {
      const std::size_t next = finished_;
      if (next < posted_.size() && engine_->connections().has_closed(posted_[next].peer)) {
        cut_off_ = posted_[next].peer;
      }
    }
    if (cut_off_)
      throw Error(ErrorCode::engine, describe_loss(*cut_off_, "it closed in mid-message"));
    return false;
  }

  [[nodiscard]] std::vector<int> waiting_for() const override {
    if (state_ == State::failed) return {culprit_};
    if (cut_off_) return {*cut_off_};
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

  [[nodiscard]] std::string describe_loss(int peer, const char* reason) const {
    const std::string other = peer == any_source ? "another rank" : c10::str("rank ", peer);
    return c10::str(engine_->traits().name, " lost its connection to ", other, ": ", reason);
  }

  void fail(int peer, const char* reason) {
    failure_ = describe_loss(peer, reason);
    culprit_ = peer;
    state_ = State::failed;
  }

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
  std::size_t sends_end_ = 0;  ///< Just past the last send in `posted_`.
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::optional<int> cut_off_;  ///< A peer whose loss `test` found and `watch` never will.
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
  transfer->start(messages);
  return transfer;
}

}  // namespace

std::shared_ptr<Engine> make_backend_engine(BackendMaker make, int rank, int size) {
  return std::make_shared<BackendEngine>(std::move(make), "engine", rank, size);
}

}  // namespace plait::pytorch
