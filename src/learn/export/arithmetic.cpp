#include "learn/export/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <compare>
#include <functional>
#include <stdexcept>

namespace plait::learn {
namespace {

using Numbers = std::span<const Number>;
using Integer = std::int64_t;

void require(bool holds, const char* problem) {
  if (!holds) throw std::domain_error(problem);
}

bool has_real(Numbers n) {
  return std::ranges::any_of(n,
                             [](const Number& one) { return std::holds_alternative<double>(one); });
}

Integer truncated(double value) {
  require(std::abs(value) < 0x1p63, "a number is too large for an integer");
  return static_cast<Integer>(value);
}

Integer as_integer(const Number& number) {
  const auto* integer = std::get_if<Integer>(&number);
  return integer ? *integer : truncated(as_real(number));
}

/// Integers stay exact, after a trial in floating point has shown that the result fits.
template <class Operation>
Number exact(Numbers n, Operation operation) {
  const double real = operation(as_real(n[0]), as_real(n[1]));
  if (has_real(n)) return real;
  truncated(real);
  return Integer{operation(as_integer(n[0]), as_integer(n[1]))};
}

std::partial_ordering order(Numbers n) {
  if (has_real(n)) return as_real(n[0]) <=> as_real(n[1]);
  return as_integer(n[0]) <=> as_integer(n[1]);
}

double quotient(Numbers n) {
  require(as_real(n[1]) != 0, "a division by zero");
  return as_real(n[0]) / as_real(n[1]);
}

Number floor_quotient(Numbers n) {
  const double real = std::floor(quotient(n));
  if (has_real(n)) return real;
  truncated(real);
  const Integer a = as_integer(n[0]);
  const Integer b = as_integer(n[1]);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Number modulo(Numbers n) {
  const Number times = floor_quotient(n);
  if (has_real(n)) return as_real(n[0]) - as_real(times) * as_real(n[1]);
  return as_integer(n[0]) - as_integer(times) * as_integer(n[1]);
}

Number power(Numbers n) {
  const double real = std::pow(as_real(n[0]), as_real(n[1]));
  return has_real(n) || as_real(n[1]) < 0 ? Number(real) : Number(truncated(real));
}

template <class Operation>
Number bitwise(Numbers n, Operation operation) {
  const Integer bits = operation(as_integer(n[0]), as_integer(n[1]));
  const bool is_truth = std::holds_alternative<bool>(n[0]) && std::holds_alternative<bool>(n[1]);
  return is_truth ? Number(bits != 0) : Number(bits);
}

Number chosen(Numbers n, bool takes_first) {
  const Number& number = n[takes_first ? 0 : 1];
  return has_real(n) ? Number(as_real(number)) : number;
}

Number rounded(const Number& number, double (*round)(double)) {
  return std::holds_alternative<double>(number) ? truncated(round(as_real(number)))
                                                : as_integer(number);
}

Number shift_factor(const Number& bits) { return power(std::array{Number(Integer{2}), bits}); }

constexpr auto table = std::to_array<Arithmetic>({
    {"add", 2, [](Numbers n) { return exact(n, std::plus()); }},
    {"sub", 2, [](Numbers n) { return exact(n, std::minus()); }},
    {"mul", 2, [](Numbers n) { return exact(n, std::multiplies()); }},
    {"truediv", 2, [](Numbers n) { return Number(quotient(n)); }},
    {"floordiv", 2, floor_quotient},
    {"mod", 2, modulo},
    {"pow", 2, power},
    {"lshift", 2,
     [](Numbers n) { return exact(std::array{n[0], shift_factor(n[1])}, std::multiplies()); }},
    {"rshift", 2, [](Numbers n) { return floor_quotient(std::array{n[0], shift_factor(n[1])}); }},
    {"neg", 1, [](Numbers n) { return exact(std::array{Number(Integer{0}), n[0]}, std::minus()); }},
    {"pos", 1, [](Numbers n) { return n[0]; }},
    {"eq", 2, [](Numbers n) { return Number(std::is_eq(order(n))); }},
    {"ne", 2, [](Numbers n) { return Number(std::is_neq(order(n))); }},
    {"lt", 2, [](Numbers n) { return Number(std::is_lt(order(n))); }},
    {"le", 2, [](Numbers n) { return Number(std::is_lteq(order(n))); }},
    {"gt", 2, [](Numbers n) { return Number(std::is_gt(order(n))); }},
    {"ge", 2, [](Numbers n) { return Number(std::is_gteq(order(n))); }},
    {"and_", 2, [](Numbers n) { return bitwise(n, std::bit_and()); }},
    {"or_", 2, [](Numbers n) { return bitwise(n, std::bit_or()); }},
    {"not", 1, [](Numbers n) { return Number(as_real(n[0]) == 0); }},
    {"max", 2, [](Numbers n) { return chosen(n, std::is_gteq(order(n))); }},
    {"min", 2, [](Numbers n) { return chosen(n, std::is_lteq(order(n))); }},
    {"ite", 3, [](Numbers n) { return n[as_real(n[0]) != 0 ? 1 : 2]; }},
    {"int", 1, [](Numbers n) { return Number(as_integer(n[0])); }},
    {"trunc", 1, [](Numbers n) { return Number(as_integer(n[0])); }},
    {"floor", 1, [](Numbers n) { return rounded(n[0], std::floor); }},
    {"ceil", 1, [](Numbers n) { return rounded(n[0], std::ceil); }},
    {"float", 1, [](Numbers n) { return Number(as_real(n[0])); }},
    {"sqrt", 1, [](Numbers n) { return Number(std::sqrt(as_real(n[0]))); }},
});

}  // namespace

double as_real(const Number& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

const Arithmetic* find_arithmetic(std::string_view name) {
  for (const std::string_view prefix : {"_operator.", "math.", "torch.sym_", "torch._sym_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  const auto* const found = std::ranges::find(table, name, &Arithmetic::name);
  return found == table.end() ? nullptr : found;
}

}  // namespace plait::learn
