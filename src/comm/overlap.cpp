#include "comm/overlap.hpp"

#include "core/fail.hpp"

namespace plait::comm {
namespace {

Region::Bounds bounds_of(const std::vector<Region>& regions) {
  Region::Bounds all{nullptr, nullptr};
  for (const Region& region : regions) {
    if (region.empty()) continue;
    const Region::Bounds one = region.bounds();
    all = all.last == nullptr
              ? one
              : Region::Bounds{std::min(all.first, one.first), std::max(all.last, one.last)};
  }
  return all;
}

enum class Sharing : std::uint8_t { harmless, in_step, shifted };

Sharing classify(const Plan& plan) {
  if (!bounds_of(plan.inputs).meets(bounds_of(plan.outputs))) return Sharing::harmless;
  const std::size_t own_input = plan.pattern().split_input ? plan.rank : 0;
  const std::size_t own_output = plan.pattern().split_output ? plan.rank : 0;
  Sharing sharing = Sharing::harmless;
  for (std::size_t i = 0; i < plan.inputs.size(); ++i) {
    const Region& input = plan.inputs[i];
    for (std::size_t o = 0; o < plan.outputs.size(); ++o) {
      const Region& output = plan.outputs[o];
      if (!input.meets(output)) continue;
      if (!input.starts_like(output)) return Sharing::shifted;
      if (i != own_input || o != own_output) sharing = Sharing::in_step;
    }
  }
  return sharing;
}

}  // namespace

Overlap::Overlap(Plan& plan) {
  for (Region& output : plan.outputs) {
    if (!output.may_repeat()) continue;
    deferred_.push_back({allocate(output.bytes()), output});
    output = deferred_.back().copy;
  }
  const Sharing sharing = classify(plan);
  plan.aliased = sharing == Sharing::in_step;
  if (sharing != Sharing::shifted) return;
  for (Region& input : plan.inputs) {
    const Region copy = allocate(input.bytes());
    input.read(copy.data());
    input = copy;
  }
}

Region Overlap::allocate(std::size_t bytes) {
  return {copies_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(bytes)).get(), bytes};
}

void Overlap::write_deferred() const {
  for (const auto& [copy, output] : deferred_) output.write(copy.data());
  std::vector<std::byte> stored(64 * kib);
  for (const auto& [copy, output] : deferred_) {
    for (std::size_t i = 0; i * stored.size() < copy.bytes(); ++i) {
      const Region expected = copy.chunk(i, stored.size());
      output.chunk(i, stored.size()).read(stored.data());
      if (std::memcmp(stored.data(), expected.data(), expected.bytes()) != 0) {
        fail(ErrorCode::invalid_argument,
             "the output is an expanded tensor, and elements that share memory got different "
             "results; pass a contiguous copy");
      }
    }
  }
}

}  // namespace plait::comm
