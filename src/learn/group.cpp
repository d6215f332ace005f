#include "learn/group.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "learn/store/records.hpp"
#include "learn/threads.hpp"

namespace plait::learn {
namespace {

struct Report {
  ErrorCode code = ErrorCode::internal;
  std::array<char, 2047> text{};
};

Report report_of(const std::exception_ptr& thrown) {
  Report report;
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    if (const auto* known = dynamic_cast<const Error*>(&error)) report.code = known->code();
    std::string_view(error.what()).copy(report.text.data(), report.text.size() - 1);
  }
  return report;
}

}  // namespace

Group::Group(const std::optional<Communicator>& ranks) {
  if (!ranks || ranks->size() == 1) return;
  // A group of its own keeps these collectives apart from the program's, and from other models'.
  ranks_ = ranks->split(0);
  ranks_->set_timeout(ranks->timeout());
  rank_ = ranks_->rank();
  size_ = ranks_->size();
  together([&] {
    share_host_with(static_cast<int>(std::ranges::count(ranks_->hosts(), ranks_->hosts()[rank_])));
  });
}

void Group::agree(const std::exception_ptr& error) const {
  if (!alone()) {
    int first = error ? rank_ : size_;
    ranks_->allreduce({&first, 1}, Op::min);
    if (first == size_) return;
    Report report = error ? report_of(error) : Report();
    ranks_->broadcast({&report, 1}, first);
    if (!error) fail(report.code, "on rank {}: {}", first, report.text.data());
  }
  if (error) std::rethrow_exception(error);
}

void Group::require_equal(std::uint64_t value, std::string_view problem) const {
  if (alone()) return;
  std::array extremes{value, ~value};
  ranks_->allreduce(extremes, Op::min);
  if (extremes[0] != ~extremes[1]) fail(ErrorCode::invalid_argument, "{}", problem);
}

bool Group::any(bool value) const { return most(value ? 1 : 0) > 0; }

std::int64_t Group::most(std::int64_t value) const {
  if (!alone()) ranks_->allreduce({&value, 1}, Op::max);
  return value;
}

void Group::sum(std::span<double> values) const {
  if (!alone()) ranks_->allreduce(values);
}

template <class Collective>
void Group::on_host(Processor& processor, const Array& values, const Collective& collective) const {
  if (alone()) return;
  if (values.device == Device{}) {
    collective(TensorView(values.data, values.dtype, values.count()));
    return;
  }
  const Record staged = new_record(values.dtype, values.shape);
  processor.copy(values, staged.array);
  collective(staged.array.view());
  processor.copy(staged.array, values);
}

void Group::sum(Processor& processor, const Array& values) const {
  on_host(processor, values, [&](const TensorView& view) { ranks_->allreduce(view); });
}

void Group::broadcast(Processor& processor, const Array& values) const {
  on_host(processor, values, [&](const TensorView& view) { ranks_->broadcast(view, 0); });
}

std::uint64_t Group::broadcast(std::uint64_t value) const {
  if (!alone()) ranks_->broadcast({&value, 1}, 0);
  return value;
}

}  // namespace plait::learn
