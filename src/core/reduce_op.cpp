#include <array>
#include <cmath>

#include "core/fail.hpp"
#include "core/reduce.hpp"

namespace plait {
namespace {

bool is_defined(DTypeClass kind, Op op) {
  const bool bitwise = op == Op::band || op == Op::bor || op == Op::bxor;
  switch (kind) {
    case DTypeClass::boolean:
      return op != Op::avg && op != Op::premul_sum;
    case DTypeClass::integer:
      return true;
    case DTypeClass::real:
      return !bitwise;
    case DTypeClass::complex:
      return !bitwise && op != Op::min && op != Op::max;
    default:
      return false;
  }
}

}  // namespace

std::string_view name(Op op) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"sum", "avg", "product", "min", "max", "band", "bor", "bxor", "premul_sum"});
  return names.at(static_cast<std::size_t>(op));
}

void check_reducible(DType dtype, ReduceOp op) {
  if (op.kind > Op::premul_sum) {
    fail(ErrorCode::invalid_argument, "{} is not a reduce op", static_cast<int>(op.kind));
  }
  const DTypeInfo& type = info(dtype);
  if (!is_defined(type.kind, op.kind)) {
    fail(ErrorCode::invalid_type, "{} is not defined for {} tensors; use another op or dtype",
         name(op.kind), type.name);
  }
  if (op.kind == Op::premul_sum && type.kind == DTypeClass::integer &&
      !(std::trunc(op.factor) == op.factor && std::abs(op.factor) <= 0x1p53)) {
    fail(ErrorCode::invalid_argument,
         "premul_sum of {} tensors needs a whole factor of at most 2^53, not {}", type.name,
         op.factor);
  }
}

}  // namespace plait
