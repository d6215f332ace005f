#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "plait/plait.hpp"

/// What every communicator must do, whatever carries its data. Each check runs on all ranks.
namespace plait::conformance {

using Check = void (*)(const Communicator&);

bool add(const char* name, Check check);
void run_all(const Communicator& comm);

/// Sizes in elements on both sides of every change of algorithm.
std::vector<std::size_t> sizes(const Communicator& comm);

/// Runs `calls` on a new group, whose last rank is the odd one. A sender may hear of the failure
/// only at its next call.
void expect_failure(const Communicator& comm, ErrorCode code, const std::string& text,
                    const std::function<void(const Communicator&, bool odd)>& calls);

enum class Storage : std::uint8_t { plain, resident, strided, reversed };

/// Every rank alike, and then each rank different.
std::vector<Storage> storages(const Communicator& comm);

/// Small whole numbers, so that sums are exact in any order.
inline float value(int from, int to, std::size_t index) {
  return static_cast<float>((index * 7 + index / 1021 + from * 131UL + to * 17UL) % 1009);
}

using Values = std::function<float(std::size_t)>;

/// A float32 tensor that knows whether anything around or between its elements was written.
class Floats {
 public:
  Floats(std::size_t count, Storage storage, const Values& values = {});

  [[nodiscard]] TensorView view() const;
  [[nodiscard]] testing::AssertionResult holds(const Values& values) const;

 private:
  static constexpr float untouched = -1;

  std::size_t count_;
  std::ptrdiff_t step_;
  std::shared_ptr<void> memory_;
  std::span<float> all_;
  float* first_;
};

inline Values sent(int from, int to = 0) {
  return [=](std::size_t index) { return value(from, to, index); };
}

inline Values summed(int ranks, int to = 0) {
  return [=](std::size_t index) {
    float sum = 0;
    for (int from = 0; from < ranks; ++from) sum += value(from, to, index);
    return sum;
  };
}

MATCHER_P2(FailsWith, code, text, "") {
  try {
    arg();
  } catch (const Error& error) {
    *result_listener << "code " << static_cast<int>(error.code()) << ": " << error.what();
    return error.code() == code && testing::Value(error.what(), testing::ContainsRegex(text));
  }
  *result_listener << "nothing was thrown";
  return false;
}

}  // namespace plait::conformance

#define CONFORMANCE(name)                                      \
  void name(const Communicator& comm);                         \
  [[maybe_unused]] const bool name##_added = add(#name, name); \
  void name(const Communicator& comm)
