#include "workload.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <stdexcept>

namespace plait::bench {
namespace {

constexpr auto names = std::to_array<std::string_view>(
    {"barrier", "allreduce", "reduce", "broadcast", "allgather", "gather", "scatter",
     "reduce_scatter", "alltoall", "sendrecv"});

constexpr float unwritten = -1;

bool has_parts(Kind kind) { return kind >= Kind::allgather && kind <= Kind::alltoall; }

/// The values that depend on the position, from 0 to 4095. A rank adds its number and the salt.
float pattern(std::size_t index) {
  constexpr std::uint32_t golden_ratio = 2654435761U;
  return static_cast<float>(
      static_cast<std::int32_t>((static_cast<std::uint32_t>(index) * golden_ratio) >> 20U));
}

float offset(int rank, std::uint32_t salt) { return static_cast<float>(rank + (salt % 1021)); }

/// `scale * pattern(first + i) + shift` for each element i.
struct Values {
  std::size_t first;
  float scale;
  float shift;

  static Values of_rank(int rank, std::uint32_t salt, std::size_t first = 0) {
    return {.first = first, .scale = 1, .shift = offset(rank, salt)};
  }

  static Values of_sum(int size, std::uint32_t salt, std::size_t first = 0) {
    Values sum{.first = first, .scale = static_cast<float>(size), .shift = 0};
    for (int rank = 0; rank < size; ++rank) sum.shift += offset(rank, salt);
    return sum;
  }
};

void write(std::span<float> data, Values values) {
  for (std::size_t i = 0; i < data.size(); ++i) data[i] = pattern(values.first + i) + values.shift;
}

bool holds(std::span<const float> data, Values values) {
  unsigned wrong = 0;
  for (std::size_t i = 0; i < data.size(); ++i) {
    const float expected = (values.scale * pattern(values.first + i)) + values.shift;
    wrong |= static_cast<unsigned>(data[i] != expected);
  }
  return wrong == 0;
}

}  // namespace

Case Case::parse(std::string_view text) {
  const auto colon = text.find(':');
  const auto* name = std::ranges::find(names, text.substr(0, colon));
  if (colon == std::string_view::npos || name == names.end()) {
    throw std::invalid_argument(std::string(text) + " is not COLLECTIVE:BYTES");
  }
  return {.name = std::string(*name),
          .kind = static_cast<Kind>(name - names.begin()),
          .bytes = std::stoull(std::string(text.substr(colon + 1)))};
}

Workload::Workload(const Case& what, const Buffers& buffers, int rank, int size)
    : rank_(rank),
      size_(size),
      call_{.kind = what.kind,
            .input = static_cast<float*>(buffers.input.get()),
            .output = static_cast<float*>(buffers.output.get()),
            .count = static_cast<int>(std::max<std::size_t>(
                1, what.bytes / sizeof(float) / (has_parts(what.kind) ? size : 1)))} {}

void Workload::fill(std::uint32_t salt) const {
  const std::size_t part = call_.count;
  const std::size_t whole = part * size_;
  const std::size_t at_root = rank_ == root ? whole : 0;
  const auto mine = Values::of_rank(rank_, salt);
  const auto prepare = [&](std::size_t inputs, std::size_t outputs) {
    std::fill_n(call_.output, outputs, unwritten);
    write({call_.input, inputs}, mine);
  };
  switch (call_.kind) {
    case Kind::barrier:
      break;
    case Kind::allreduce:
    case Kind::reduce:
    case Kind::broadcast:
    case Kind::sendrecv:
      write({call_.output, part}, mine);
      break;
    case Kind::allgather:
      prepare(part, whole);
      break;
    case Kind::gather:
      prepare(part, at_root);
      break;
    case Kind::scatter:
      prepare(at_root, part);
      break;
    case Kind::reduce_scatter:
      prepare(whole, part);
      break;
    case Kind::alltoall:
      prepare(whole, whole);
      break;
  }
}

bool Workload::correct(std::uint32_t salt) const {
  const std::size_t part = call_.count;
  const std::size_t my_part = part * rank_;
  const std::span<const float> output(call_.output, part);
  const auto holds_every_rank = [&](std::size_t first) {
    for (int rank = 0; rank < size_; ++rank) {
      const std::span<const float> received(call_.output + (part * rank), part);
      if (!holds(received, Values::of_rank(rank, salt, first))) return false;
    }
    return true;
  };
  switch (call_.kind) {
    case Kind::barrier:
      return true;
    case Kind::allreduce:
      return holds(output, Values::of_sum(size_, salt));
    case Kind::reduce:
      return rank_ != root || holds(output, Values::of_sum(size_, salt));
    case Kind::broadcast:
      return holds(output, Values::of_rank(root, salt));
    case Kind::allgather:
      return holds_every_rank(0);
    case Kind::gather:
      return rank_ != root || holds_every_rank(0);
    case Kind::scatter:
      return holds(output, Values::of_rank(root, salt, my_part));
    case Kind::reduce_scatter:
      return holds(output, Values::of_sum(size_, salt, my_part));
    case Kind::alltoall:
      return holds_every_rank(my_part);
    case Kind::sendrecv:
      return holds(output, Values::of_rank(rank_ - (rank_ % 2), salt));
  }
  return false;
}

}  // namespace plait::bench
