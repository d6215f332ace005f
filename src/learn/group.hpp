#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string_view>

#include "learn/processor.hpp"
#include "plait/comm/communicator.hpp"

namespace plait::learn {

/// What `body` throws, or null.
template <class Body>
std::exception_ptr failure_of(const Body& body) {
  try {
    body();
    return nullptr;
  } catch (const std::exception&) {
    return std::current_exception();
  }
}

/// The ranks that train together, or this process alone. All but the first three are collective.
class Group {
 public:
  explicit Group(const std::optional<Communicator>& ranks);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool alone() const { return size_ == 1; }

  /// If any rank has an error, all throw: each its own, or else that of the first such rank.
  void agree(const std::exception_ptr& error) const;

  template <class Body>
  void together(const Body& body) const {
    agree(failure_of(body));
  }

  /// Throws `problem` on all ranks unless they pass the same value.
  void require_equal(std::uint64_t value, std::string_view problem) const;

  [[nodiscard]] bool any(bool value) const;
  [[nodiscard]] std::int64_t most(std::int64_t value) const;
  void sum(std::span<double> values) const;
  void sum(Processor& processor, const Array& values) const;

  /// From rank 0.
  void broadcast(Processor& processor, const Array& values) const;
  [[nodiscard]] std::uint64_t broadcast(std::uint64_t value) const;

 private:
  template <class Collective>
  void on_host(Processor& processor, const Array& values, const Collective& collective) const;

  std::optional<Communicator> ranks_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace plait::learn
