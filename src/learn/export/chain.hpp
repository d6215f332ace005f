#pragma once

// Recognises the graphs that the built-in network's kernels can run.

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "learn/network.hpp"
#include "learn/specs.hpp"

namespace plait::learn {

/// A graph with no branches. Its values are numbered, and the inputs come first.
struct Flow {
  struct Value {
    int number;
    bool operator==(const Value&) const = default;
  };
  struct Member {
    std::string name;
    bool operator==(const Member&) const = default;
  };
  /// Integers and truth values count as numbers. The first alternative is for everything else.
  using Operand =
      std::variant<std::monostate, Value, std::vector<Value>, Member, double, std::string>;

  struct Operation {
    std::string name;               ///< Such as `aten::linear`.
    std::vector<Operand> operands;  ///< All of them, with the defaults.
    int result;
  };

  int inputs = 0;
  std::vector<Operation> operations{};
  std::vector<int> outputs{};
};

struct Chain {
  DenseSpec spec;
  std::vector<std::string> names;  ///< The graph's, for the built-in network's parameters in turn.

  /// Whether both give the same for these inputs. For others the graph must run, or fail.
  [[nodiscard]] bool takes(Arrays inputs) const;
};

/// Empty unless both modes are the same tree of linear layers, activations and dropout, which uses
/// each of `parameters` once.
std::optional<Chain> find_chain(const Flow& training, const Flow& inference,
                                const std::vector<Parameter>& parameters);

}  // namespace plait::learn
