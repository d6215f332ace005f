#include "comm/conformance.hpp"

#include <algorithm>

namespace plait::conformance {
namespace {

std::vector<std::pair<const char*, Check>>& checks() {
  static std::vector<std::pair<const char*, Check>> all;
  return all;
}

}  // namespace

bool add(const char* name, Check check) {
  checks().emplace_back(name, check);
  return true;
}

void run_all(const Communicator& comm) {
  for (const auto& [name, check] : checks()) {
    SCOPED_TRACE(testing::Message() << name << " on rank " << comm.rank());
    check(comm);
  }
}

std::vector<std::size_t> sizes(const Communicator& comm) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
  constexpr std::size_t largest = 250'003;
#else
  constexpr std::size_t largest = 1'500'007;
#endif
  return {0, 1, 37, 4099, 20'011, largest / comm.size()};
}

std::vector<Storage> storages(const Communicator& comm) {
  return {Storage::plain, Storage::resident, static_cast<Storage>((comm.rank() + 1) % 4)};
}

void expect_failure(const Communicator& comm, ErrorCode code, const std::string& text,
                    const std::function<void(const Communicator&, bool odd)>& calls) {
  if (comm.size() == 1) return;
  const Communicator group = comm.split(0).value();
  comm.barrier();
  const auto attempt = [&] {
    calls(group, group.rank() == group.size() - 1);
    group.barrier();
  };
  EXPECT_THAT(attempt, FailsWith(code, text));
  EXPECT_THAT([&] { group.barrier(); }, FailsWith(code, text));
  comm.barrier();
}

Floats::Floats(std::size_t count, Storage storage, const Values& values)
    : count_(count),
      step_(storage == Storage::strided    ? 2
            : storage == Storage::reversed ? -1
                                           : 1) {
  const std::size_t length = count * std::abs(step_) + 2;
  memory_ = storage == Storage::resident ? allocate_shared(length * sizeof(float))
                                         : std::make_shared_for_overwrite<float[]>(length);
  all_ = {static_cast<float*>(memory_.get()), length};
  std::ranges::fill(all_, untouched);
  first_ = step_ > 0 ? &all_[1] : &all_[length - 2];
  for (std::size_t i = 0; values && i < count; ++i) {
    first_[static_cast<std::ptrdiff_t>(i) * step_] = values(i);
  }
}

TensorView Floats::view() const {
  const std::array<std::int64_t, 1> shape{static_cast<std::int64_t>(count_)};
  const std::array<std::int64_t, 1> strides{step_};
  return {first_, DType::float32, shape, strides, sizeof(float)};
}

testing::AssertionResult Floats::holds(const Values& values) const {
  for (std::size_t i = 0; i < count_; ++i) {
    const float* element = first_ + static_cast<std::ptrdiff_t>(i) * step_;
    const float expected = values ? values(i) : untouched;
    if (*element != expected || (step_ == 2 && element[1] != untouched)) {
      return testing::AssertionFailure() << "element " << i << " of " << count_ << " with step "
                                         << step_ << " is " << *element << ", not " << expected;
    }
  }
  if (all_.front() == untouched && all_.back() == untouched) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "memory beside the tensor was written";
}

}  // namespace plait::conformance
