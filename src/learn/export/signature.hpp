#pragma once

#include <optional>
#include <string>
#include <vector>

#include "learn/export/expression.hpp"
#include "plait/learn/array.hpp"

namespace plait::learn {

/// The inputs for which an exported graph does what its module did.
struct Signature {
  struct Input {
    std::string name;
    std::string argument;  ///< In Python, if that is known. The graph's name for it may differ.
    DType dtype;
    Shape example;
    std::vector<Expression> extents;
  };
  struct Range {
    Expression extent;
    std::optional<std::int64_t> least;
    std::optional<std::int64_t> most;
  };
  /// What the export assumed as it followed the module's branches.
  struct Guard {
    std::string text;
    Expression condition;
  };

  std::vector<Input> inputs;
  std::vector<Range> ranges;
  std::vector<Guard> guards;

  /// Throws, naming the cause.
  void check(Arrays given, const std::string& origin) const;
};

/// Whether `given` may be converted. Real numbers may be rounded, but an integer is never cut.
bool may_convert(DType given, DType wanted);

}  // namespace plait::learn
