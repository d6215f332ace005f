#include "learn/export/expression.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <stdexcept>
#include <utility>

namespace plait::learn {
namespace {

struct Infix {
  std::string_view sign;
  std::string_view name;
  int rank;
};

constexpr int comparison_rank = 3;
constexpr int power_rank = 6;

// A sign comes before those that it starts with.
constexpr auto infixes = std::to_array<Infix>({
    {"or ", "or_", 1},
    {"and ", "and_", 2},
    {"==", "eq", comparison_rank},
    {"!=", "ne", comparison_rank},
    {"<=", "le", comparison_rank},
    {">=", "ge", comparison_rank},
    {"<", "lt", comparison_rank},
    {">", "gt", comparison_rank},
    {"+", "add", 4},
    {"-", "sub", 4},
    {"**", "pow", power_rank},
    {"*", "mul", 5},
    {"//", "floordiv", 5},
    {"/", "truediv", 5},
    {"%", "mod", 5},
});

/// Throws `std::domain_error` at what it cannot read.
class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Expression whole() {
    Expression result = formula(1);
    require(rest_.empty());
    return result;
  }

 private:
  static void require(bool holds) {
    if (!holds) throw std::domain_error("unreadable");
  }

  /// More operands than two, as SymPy gives to Add or Max, are taken from left to right.
  static Expression call(std::string_view name, std::vector<Expression> operands) {
    const Arithmetic* operation = find_arithmetic(name);
    require(operation != nullptr);
    if (operation->operands == 2 && operands.size() > 2) {
      Expression last = std::move(operands.back());
      operands.pop_back();
      return call(name, {call(name, std::move(operands)), std::move(last)});
    }
    require(operands.size() == operation->operands);
    return {.operation = operation, .operands = std::move(operands)};
  }

  bool looks_at(std::string_view text) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return rest_.starts_with(text);
  }

  bool skip(std::string_view text) {
    if (!looks_at(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  std::string_view until(std::string_view end) {
    const std::size_t length = rest_.find(end);
    require(length != std::string_view::npos);
    return std::exchange(rest_, rest_.substr(length + end.size())).substr(0, length);
  }

  Expression formula(int least_rank) {
    Expression left = term();
    for (;;) {
      const auto* const next =
          std::ranges::find_if(infixes, [&](const Infix& infix) { return looks_at(infix.sign); });
      if (next == infixes.end() || next->rank < least_rank) return left;
      skip(next->sign);
      left = call(next->name, {std::move(left), formula(std::min(next->rank + 1, power_rank))});
    }
  }

  Expression term() {
    if (skip("not ")) return call("not", {formula(comparison_rank)});
    if (skip("-")) return call("neg", {formula(power_rank)});
    if (skip("(") || skip("Integer(")) {
      Expression inner = formula(1);
      require(skip(")"));
      return inner;
    }
    if (skip("Symbol('")) {
      const std::string name(until("'"));
      until(")");
      return {.symbol = name};
    }
    if (skip("L[")) return extent();

    std::string word;
    for (; !rest_.empty() && is_in_word(rest_[0]); rest_.remove_prefix(1)) word += lower(rest_[0]);
    require(!word.empty());
    if (word[0] >= '0' && word[0] <= '9') {
      return {.number = word.contains('.') ? literal<double>(word) : literal<std::int64_t>(word)};
    }
    if (!skip("(")) return {.symbol = word};
    std::vector<Expression> operands{formula(1)};
    while (skip(",")) operands.push_back(formula(1));
    require(skip(")"));
    return call(word == "pythonmod" ? "mod" : word, std::move(operands));
  }

  /// The input's name is made as torch.export makes it.
  Expression extent() {
    const std::string_view path = until(".size()[");
    require(!path.contains("L["));
    std::string name;
    for (const char letter : path) {
      if (letter == '[' || letter == '.') name += '_';
      if (letter != '.' && is_in_word(letter)) name += lower(letter);
    }
    return {.symbol = name + "." + std::string(until("]"))};
  }

  template <class T>
  static Number literal(const std::string& word) {
    T value{};
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    require(error == std::errc() && *end == '\0');
    return value;
  }

  static bool is_in_word(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.';
  }
  static char lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  }

  std::string_view rest_;
};

}  // namespace

std::optional<Expression> Expression::parse(std::string_view text) {
  // The length bounds the depth of the recursion.
  if (text.size() > 4096) return {};
  try {
    return Parser(text).whole();
  } catch (const std::domain_error&) {
    return {};
  }
}

std::optional<Number> Expression::evaluate(const Symbols& symbols) const {
  if (!symbol.empty()) {
    const auto found = symbols.find(symbol);
    return found == symbols.end() ? std::optional<Number>() : found->second;
  }
  if (operation == nullptr) return number;
  std::vector<Number> values;
  for (const Expression& operand : operands) {
    const auto value = operand.evaluate(symbols);
    if (!value) return {};
    values.push_back(*value);
  }
  try {
    return operation->apply(values);
  } catch (const std::domain_error&) {
    return {};
  }
}

const std::string* Expression::unknown(const Symbols& symbols) const {
  if (!symbol.empty() && !symbols.contains(symbol)) return &symbol;
  for (const Expression& operand : operands) {
    if (const std::string* found = operand.unknown(symbols)) return found;
  }
  return nullptr;
}

}  // namespace plait::learn
