#include "c10d/store_bootstrap.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <thread>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <utility>

#include "c10d/engine.hpp"
#include "plait/core/error.hpp"

namespace plait::pytorch {
namespace {

std::string fresh_name() {
  std::random_device entropy;
  return c10::str(entropy(), "-", entropy(), "-", entropy());
}

/// A restarted job finds its old keys in the store, so every meeting gets a fresh name, under
/// which all its keys lie. Rank 0 chooses it. Every other rank asks for it by leaving a fresh
/// ticket under its rank, and accepts only an answer that is filed under that ticket.
class StoreBootstrap final : public Bootstrap {
 public:
  StoreBootstrap(const StorePtr& store, int rank, int size, std::chrono::milliseconds timeout,
                 const Host& host)
      : store_(c10::make_intrusive<c10d::PrefixStore>("plait", store)),
        rank_(rank),
        size_(size),
        timeout_(timeout),
        host_(host) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  std::vector<std::string> allgather(const std::string& mine, Seconds timeout) override {
    if (size_ == 1) return {mine};
    if (meeting_.empty()) meet(timeout);
    const std::vector<std::string> keys = post(mine);
    await(keys, timeout);
    std::vector<std::string> values;
    for (const auto& bytes : store_->multiGet(keys))
      values.emplace_back(bytes.begin(), bytes.end());
    return values;
  }

  std::shared_ptr<Engine> make_engine() override {
    const auto make = [make_engine = host_.make_engine, store = store_, meeting = meeting_,
                       timeout = timeout_](const std::string& name, int rank, int size) {
      return make_engine(c10::make_intrusive<c10d::PrefixStore>(meeting + "/" + name, store), rank,
                         size, timeout);
    };
    return make_backend_engine(make, rank_, size_);
  }

  /// Rank 0 often serves the store, so it goes on only when the others have read all they need.
  void part() {
    if (size_ == 1) return;
    const std::vector<std::string> keys = post("parted");
    if (rank_ == 0) await(keys, timeout_);
  }

 private:
  static std::string ticket_key(int rank) { return c10::str("ticket/", rank); }
  static std::string answer_key(const std::string& ticket) { return "answer/" + ticket; }

  void meet(Seconds timeout) {
    if (rank_ != 0) {
      const std::string ticket = fresh_name();
      store_->set(ticket_key(rank_), ticket);
      await({answer_key(ticket)}, timeout);
      meeting_ = store_->get_to_str(answer_key(ticket));
      await(post("present"), timeout);
      return;
    }
    meeting_ = fresh_name();
    const std::vector<std::string> keys = post("present");
    std::vector<std::string> answered(size_);
    std::vector<int> absent(size_);
    std::iota(absent.begin(), absent.end(), 0);
    await(keys, timeout, [&] {
      std::erase_if(absent, [&](int rank) { return store_->check({keys[rank]}); });
      for (const int rank : absent) {
        if (!store_->check({ticket_key(rank)})) continue;
        std::string ticket = store_->get_to_str(ticket_key(rank));
        if (ticket != answered[rank]) store_->set(answer_key(ticket), meeting_);
        answered[rank] = std::move(ticket);
      }
    });
  }

  /// Begins a round with this rank's value, and returns every rank's key in it.
  std::vector<std::string> post(const std::string& mine) {
    std::vector<std::string> keys;
    keys.reserve(size_);
    for (int rank = 0; rank < size_; ++rank)
      keys.push_back(c10::str(meeting_, "/", round_, "/", rank));
    ++round_;
    store_->set(keys[rank_], mine);
    return keys;
  }

  /// Waits for `keys[i]` from each rank i. It polls, since a store's own wait hears no signal.
  void await(const std::vector<std::string>& keys, Seconds timeout,
             const std::function<void()>& meanwhile = {}) {
    const auto start = std::chrono::steady_clock::now();
    while (!store_->check(keys)) {
      const Seconds waited = std::chrono::steady_clock::now() - start;
      if (waited > timeout) fail_if_missing(keys, timeout);
      if (host_.check_interrupt != nullptr) host_.check_interrupt();
      if (meanwhile) meanwhile();
      std::this_thread::sleep_for(std::clamp(waited / 4, Seconds(1e-4), Seconds(0.05)));
    }
  }

  void fail_if_missing(const std::vector<std::string>& keys, Seconds timeout) {
    std::vector<std::size_t> missing;
    for (std::size_t rank = 0; rank < keys.size(); ++rank) {
      if (!store_->check({keys[rank]})) missing.push_back(rank);
    }
    if (missing.empty()) return;
    throw Error(ErrorCode::timeout,
                c10::str("rank ", rank_, " waited ", timeout.count(), " s for ",
                         missing.size() == 1 ? "rank " : "ranks ", c10::Join(", ", missing),
                         " to join a group of ", size_, "; check that every rank has started and ",
                         "makes the same groups in the same order, or raise the timeout"));
  }

  StorePtr store_;
  int rank_;
  int size_;
  std::chrono::milliseconds timeout_;
  const Host& host_;
  std::string meeting_;
  int round_ = 0;
};

}  // namespace

Communicator connect(const StorePtr& store, int rank, int size, std::chrono::milliseconds timeout,
                     const Host& host) {
  if (rank < 0 || rank >= size) {
    throw Error(ErrorCode::invalid_argument, c10::str("got rank ", rank, " in a group of ", size,
                                                      "; expected 0 <= rank < size"));
  }
  StoreBootstrap bootstrap(store, rank, size, timeout, host);
  Communicator communicator = Communicator::connect(bootstrap, timeout);
  bootstrap.part();
  return communicator;
}

}  // namespace plait::pytorch
