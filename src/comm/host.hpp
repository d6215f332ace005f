#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "comm/plan.hpp"
#include "comm/watch.hpp"
#include "core/reduce.hpp"

namespace plait::comm {

/// A total that one thread at a time adds to, and any may read.
class Tally {
 public:
  void add(std::uint64_t amount) {
    total_.store(total_.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
  }
  [[nodiscard]] std::uint64_t total() const { return total_; }

 private:
  std::atomic<std::uint64_t> total_{0};
};

/// Collectives among the ranks of one host. A plan's ranks are seats here.
///
/// Each rank first announces its call, with the data if that is small, and checks the others'
/// calls. Larger data then moves in numbered steps through staging, or is read where it lies.
class Host {
 public:
  explicit Host(Group& group);

  void run(const Plan& plan, CollectiveWatch& watch);

  [[nodiscard]] std::size_t private_bytes() const { return 2 * tuning::scratch_bytes; }

  Tally bytes_read;
  Tally bytes_written;

 private:
  enum class Route : std::uint8_t {
    tail,      ///< In the first line of the announcement.
    body,      ///< In the rest of it.
    staged,    ///< Through the staging buffer.
    uncached,  ///< The same, written past the caches.
    direct,    ///< In place, at the locations in the announcement.
  };

  /// An announcement's payload. A split input puts a table first: where each part ends.
  struct Offer {
    Route route;
    std::uint64_t bytes;
    std::byte* data;  ///< The part, or the locations.

    [[nodiscard]] bool is_inline() const { return route <= Route::body; }
    [[nodiscard]] bool is_staged() const {
      return route == Route::staged || route == Route::uncached;
    }
    [[nodiscard]] shm::Location location(int index) const {
      return reinterpret_cast<const shm::Location*>(data)[index];
    }
  };

  static constexpr std::uint32_t all_steps = 0xFFFFFFFF;

  // host.cpp: agreeing, and counting steps.
  [[nodiscard]] std::size_t table_bytes(const Plan& plan) const;
  [[nodiscard]] std::size_t outgoing_bytes(const Plan& plan) const;
  Way choose_way(const Plan& plan, bool allows_single_copy);
  void record_way(const Plan& plan, Way way, Clock::time_point start);
  [[nodiscard]] Route inline_route(const Plan& plan) const;
  bool announce(const Plan& plan, Route route);
  void check_calls(std::uint32_t number, const Call& own, const Plan* plan);
  [[noreturn]] void report_calls(std::uint32_t number);
  [[noreturn]] void report_sizes(const Plan* plan);
  [[nodiscard]] Offer offer(const Plan& plan, int sender) const;
  /// The owner of the memory may have given up on the call, and be using it again.
  void before_write(std::size_t bytes_done) {
    if (group_.failed()) group_.raise();
    if (bytes_done != 0) watch_->check();
  }
  void finish_steps(std::uint32_t count);
  void await_steps(int seat, std::size_t count);
  [[nodiscard]] std::byte* slot(int seat, std::size_t step, std::size_t slot_bytes) const;
  [[nodiscard]] int neighbour(int distance) const {
    return seat_ + distance < seats_ ? seat_ + distance : seat_ + distance - seats_;
  }

  /// Whether no other rank reads what a sender offers to this one.
  [[nodiscard]] bool is_sole_reader(const Plan& plan) const {
    return seats_ == 2 || plan.pattern().split_input || plan.pattern().root_receives;
  }

  // host_copy.cpp
  void copy(const Plan& plan);
  bool locate(const std::vector<Region>& parts, bool single_copy);
  Route copy_route(const Plan& plan);
  void copy_own_part(const Plan& plan) const;
  void gather_resident(const Plan& plan);
  [[nodiscard]] bool outgrows_cache(const Plan& plan) const;
  [[nodiscard]] shm::Location part_location(const Plan& plan, const Offer& offer) const;
  void read_unstaged(const Plan& plan);
  void stream(const Plan& plan, Route route);

  // host_reduce.cpp
  void reduce(const Plan& plan);
  Route reduce_route(const Plan& plan);
  Reduction reduction_of(const Plan& plan);
  void reduce_part(const Reduction& reduction, const Region& own, const Region& output, bool reply);
  void reduce_staged(const Plan& plan, const Reduction& reduction, bool uncached);
  void reduce_resident(const Plan& plan, const Reduction& reduction);

  Group& group_;
  const Board& board_;
  const int seat_;
  const int seats_;
  CollectiveWatch* watch_ = nullptr;

  std::uint32_t number_ = 0;
  bool outputs_shown_ = false;     ///< Other ranks may be writing to them.
  std::optional<Call> unchecked_;  ///< The last call, if this rank only sent and did not wait.
  std::uint64_t largest_part_ = 0;
  std::vector<std::uint64_t> steps_seen_;

  std::vector<shm::Location> locations_;
  std::vector<const std::byte*> sources_;
  std::vector<std::byte*> outputs_;
  std::vector<double> weights_;
  std::unique_ptr<std::byte[]> scratch_;
};

}  // namespace plait::comm
