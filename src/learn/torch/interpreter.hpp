#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "learn/export/program.hpp"
#include "learn/torch/function.hpp"

namespace plait::learn {

/// An exported graph in one mode, with its operators looked up and its constants converted.
class Interpreter {
 public:
  /// The value of each of the program's slots.
  using Frame = std::vector<c10::IValue>;

  /// Throws if torch lacks an operator.
  Interpreter(const Program& program, bool training, at::Device device, const std::string& origin);

  /// Returns a tuple of the results. Of the other slots, only those in `Program::updates` are kept.
  c10::IValue run(Frame& frame) const;

  [[nodiscard]] bool is_random() const { return is_random_; }

  /// Whether it changes the member or the input in this slot.
  [[nodiscard]] bool writes_to(int slot) const { return written_.contains(slot); }

  [[nodiscard]] std::optional<Flow> flow(const Program& program) const;

 private:
  /// A slot's value, a list with such values in it, or else a constant.
  struct Operand {
    c10::TypePtr type{};
    c10::IValue constant{};
    int slot = -1;
    std::vector<Operand> items{};
  };
  struct Step;
  struct Block {
    std::vector<Step> steps;
    std::vector<Operand> results;
  };
  struct Step {
    std::optional<c10::OperatorHandle> aten{};
    const Arithmetic* arithmetic = nullptr;
    std::vector<Block> branches{};
    std::vector<Operand> operands{};
    std::vector<Program::Argument> results{};
    bool has_gradient = true;
    std::vector<int> last_uses{};
  };

  Block prepare(const Program::Block& block);
  Step prepare(const Program::Node& node);
  [[nodiscard]] Operand prepare(const Program::Argument& argument, const c10::TypePtr& type) const;
  [[nodiscard]] c10::OperatorHandle find_operator(const std::string& target) const;
  void note_effects(const Step& step);
  void find_last_uses(const Program& program);

  static c10::IValue value_of(const Operand& operand, const Frame& frame);
  static void run(const Block& block, Frame& frame, std::vector<c10::IValue>& stack);
  static void run(const Step& step, Frame& frame, std::vector<c10::IValue>& stack);
  static void list_slots(const Operand& operand, std::vector<int>& slots);
  static void list_slots(const Step& step, std::vector<int>& slots);

  at::Device device_;
  std::string origin_;
  bool is_random_ = false;
  std::vector<std::set<int>>
      views_of_;  ///< For each slot, the members and inputs that it may view.
  std::set<int> written_;
  Block body_;
};

}  // namespace plait::learn
