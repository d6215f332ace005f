#include "learn/messages.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iterator>
#include <utility>

#include "core/fail.hpp"

namespace plait::learn {
namespace {

thread_local Call this_threads_call;

}  // namespace

void Shape::refuse_rank() {
  fail(ErrorCode::invalid_argument, "an array has more than {} axes", max_rank);
}

const Call& current_call() { return this_threads_call; }

CallScope::CallScope(const Call& call) : outer_(std::exchange(this_threads_call, call)) {}
CallScope::~CallScope() { this_threads_call = outer_; }

std::string describe(const Shape& shape) {
  if (this_threads_call.order == IndexOrder::c) return fmt::format("[{}]", fmt::join(shape, ", "));
  return fmt::format("({})", fmt::join(std::reverse_iterator(shape.end()),
                                       std::reverse_iterator(shape.begin()), ", "));
}

void refuse(const std::string& message) { throw Error(ErrorCode::invalid_argument, message); }

}  // namespace plait::learn
