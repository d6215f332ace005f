#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "learn/export/arithmetic.hpp"

namespace plait::learn {

using Symbols = std::map<std::string, std::int64_t>;

/// A formula over extents: a symbol, an operation or else a number.
struct Expression {
  std::string symbol{};
  const Arithmetic* operation = nullptr;
  std::vector<Expression> operands{};
  Number number{};

  /// Takes SymPy's `srepr`, and Python in which `L['d']['x'].size()[0]` is the symbol `d_x.0`.
  /// Empty for text with anything else in it.
  static std::optional<Expression> parse(std::string_view text);

  /// Empty if a symbol has no value, or the arithmetic fails.
  [[nodiscard]] std::optional<Number> evaluate(const Symbols& symbols) const;

  /// The first symbol that has no value, or null.
  [[nodiscard]] const std::string* unknown(const Symbols& symbols) const;
};

}  // namespace plait::learn
