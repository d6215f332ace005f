#pragma once

// What torch.export.save has written. torch/_export/serde/schema.py defines the format.

#include <complex>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "learn/export/signature.hpp"
#include "learn/export/stored.hpp"

namespace plait::learn {

struct Program {
  struct Argument {
    enum class Kind : std::uint8_t {
      none,
      slot,  ///< A value that the program computes or is given, by its number.
      integer,
      truth,
      real,
      complex,
      text,
      list,
      dtype,
      device,
      strided_layout,
      memory_format,  ///< 1 to 4: contiguous, channels last, channels last in 3D, preserved.
    };
    Kind kind = Kind::none;
    std::int64_t integer = 0;
    std::complex<double> real{};
    std::string text{};
    std::vector<Argument> items{};
  };

  struct Node;
  struct Block {
    std::vector<Node> nodes;
    std::vector<Argument> results;
  };
  struct Node {
    std::string target;  ///< Such as `torch.ops.aten.add.Tensor` or `_operator.mul`.
    std::vector<std::pair<std::string, Argument>> arguments{};
    std::vector<Argument> results{};
    bool has_gradient = true;
    std::vector<Block> branches{};  ///< Of `torch.cond`: if its one argument holds, and if not.
  };

  struct Member {
    enum class Kind : std::uint8_t { parameter, buffer, transient_buffer, constant };
    std::string name;
    Kind kind;
    int slot;
    StoredTensor tensor;
  };

  int slots = 0;
  std::vector<Member> members;
  std::vector<int> inputs;  ///< Their slots.
  Signature signature;
  Block body;
  /// The slot of a buffer, and that of the value which a training pass leaves in it.
  std::vector<std::pair<int, int>> updates;
  /// Why the graph would be wrong in inference, or in training. Empty if it is right.
  std::string not_for_inference;
  std::string not_for_training;

  static Program read(const Archive& archive);

  /// The body, with the flags of dropout and normalisation set for this mode.
  [[nodiscard]] Block body_for(bool training) const;

  /// Parameters and buffers.
  [[nodiscard]] StoredTensors state() const;
};

/// Whether an operator such as `aten::dropout` may return its first operand, or a view of that,
/// although its schema does not say so.
bool may_return_its_operand(std::string_view name);

}  // namespace plait::learn
