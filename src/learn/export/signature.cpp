#include "learn/export/signature.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "learn/export/failure.hpp"
#include "learn/messages.hpp"

namespace plait::learn {
namespace {

/// Gives the symbol in `formula` the value that comes nearest to making it `extent`. Export allows
/// only a * symbol + b.
void solve(const Expression& formula, std::int64_t extent, Symbols& symbols) {
  const std::string* symbol = formula.unknown(symbols);
  if (symbol == nullptr) return;
  std::int64_t& value = symbols[*symbol];
  const double start = as_real(formula.evaluate(symbols).value_or(0.0));
  value = 1;
  const double slope = as_real(formula.evaluate(symbols).value_or(0.0)) - start;
  if (slope != 0) value = std::llround((static_cast<double>(extent) - start) / slope);
}

/// Those that stand alone come first, so that a message blames the extents derived from them.
Symbols find_symbols(const std::vector<Signature::Input>& inputs, Arrays given) {
  Symbols symbols;
  for (const bool takes_derived : {false, true}) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Shape& shape = given[i].shape;
      for (std::size_t axis = 0; axis < shape.size() && axis < inputs[i].extents.size(); ++axis) {
        const Expression& formula = inputs[i].extents[axis];
        if (takes_derived || !formula.operation) solve(formula, shape[axis], symbols);
        for (const std::string* name : {&inputs[i].name, &inputs[i].argument}) {
          symbols[fmt::format("{}.{}", *name, axis)] = shape[axis];
        }
      }
    }
  }
  return symbols;
}

void check_input(const Signature::Input& input, const Array& given, const Symbols& symbols,
                 const std::string& origin) {
  if (!may_convert(given.dtype, input.dtype)) {
    fail(ErrorCode::invalid_type, "the input '{}' of {} holds {}, but it was exported for {}",
         input.name, origin, info(given.dtype).name, info(input.dtype).name);
  }
  Shape wanted = input.example;
  bool breaks_fixed = false;
  for (std::size_t axis = 0; axis < wanted.size() && wanted.size() == given.shape.size(); ++axis) {
    const Expression& formula = input.extents[axis];
    wanted[axis] = std::llround(as_real(formula.evaluate(symbols).value_or(wanted[axis])));
    breaks_fixed |= wanted[axis] != given.shape[axis] && formula.unknown({}) == nullptr;
  }
  if (wanted == given.shape) return;
  fail(ErrorCode::invalid_argument, "the input '{}' of {} has the shape {}, but {} {}{}",
       input.name, origin, describe(given.shape),
       breaks_fixed || wanted.size() != given.shape.size() ? "it was exported for"
                                                           : "its dynamic_shapes call for",
       describe(wanted),
       breaks_fixed
           ? "; to let an extent vary, name it in the dynamic_shapes of torch.export.export"
           : "");
}

}  // namespace

bool may_convert(DType given, DType wanted) {
  // C and Fortran can give a mask only as integers.
  const bool is_integer = given == DType::int32 || given == DType::int64;
  return given == wanted || (is_float(given) && is_float(wanted)) ||
         (is_integer && (wanted == DType::int64 || wanted == DType::boolean));
}

void Signature::check(Arrays given, const std::string& origin) const {
  if (given.size() != inputs.size()) {
    std::string names;
    for (const Input& input : inputs) names += (names.empty() ? "" : ", ") + input.name;
    fail(ErrorCode::invalid_argument, "{} takes {} arrays ({}), but got {}", origin, inputs.size(),
         names, given.size());
  }
  const Symbols symbols = find_symbols(inputs, given);
  for (std::size_t i = 0; i < inputs.size(); ++i) check_input(inputs[i], given[i], symbols, origin);

  for (const auto& [extent, least, most] : ranges) {
    const auto number = extent.evaluate(symbols);
    if (!number) continue;
    const std::int64_t value = std::llround(as_real(*number));
    // Export reasons as if every extent were at least 2. PyTorch lets 0 and 1 pass, too.
    const bool is_small = least > 2 && value < *least;
    if (is_small || (most && value > *most)) {
      refuse_run(origin, given,
                 fmt::format("an extent is {}, but it was exported for at {} {}", value,
                             is_small ? "least" : "most", is_small ? *least : *most));
    }
  }
  for (const auto& [text, condition] : guards) {
    if (as_real(condition.evaluate(symbols).value_or(true)) != 0) continue;
    refuse_run(origin, given, fmt::format("it was exported on the condition that {}", text));
  }
}

}  // namespace plait::learn
