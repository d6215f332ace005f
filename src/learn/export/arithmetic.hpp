#pragma once

// Python's arithmetic, which exported graphs do on extents.

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

namespace plait::learn {

using Number = std::variant<bool, std::int64_t, double>;

double as_real(const Number& number);

struct Arithmetic {
  std::string_view name;
  std::size_t operands;
  /// Throws `std::domain_error` where Python would raise, and when an integer overflows.
  Number (*apply)(std::span<const Number> operands);
};

/// By a name such as `floordiv`, `_operator.add` or `torch.sym_max`. Null for one that is unknown.
const Arithmetic* find_arithmetic(std::string_view name);

}  // namespace plait::learn
