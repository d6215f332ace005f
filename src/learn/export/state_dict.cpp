// Reads the pickle of a state dict. libtorch's own reader cannot take an OrderedDict.

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "learn/export/stored.hpp"

namespace plait::learn {
namespace {

constexpr auto storage_types = std::to_array<std::pair<std::string_view, DType>>({
    {"torch.FloatStorage", DType::float32},
    {"torch.DoubleStorage", DType::float64},
    {"torch.HalfStorage", DType::float16},
    {"torch.BFloat16Storage", DType::bfloat16},
    {"torch.LongStorage", DType::int64},
    {"torch.IntStorage", DType::int32},
    {"torch.ShortStorage", DType::int16},
    {"torch.CharStorage", DType::int8},
    {"torch.ByteStorage", DType::uint8},
    {"torch.BoolStorage", DType::boolean},
    {"torch.ComplexFloatStorage", DType::complex64},
    {"torch.ComplexDoubleStorage", DType::complex128},
});

/// As much of a Python object as matters here. A dict has its keys and values in turn.
struct Object {
  std::string text{};
  std::int64_t number = 0;
  std::vector<Object*> items{};
  bool is_dict = false;
  std::optional<StoredTensor> tensor{};
};

/// The comments give the opcodes' names in Python's pickletools.
class Unpickler {
 public:
  explicit Unpickler(const Archive& archive) : archive_(archive), rest_(archive.file("data.pkl")) {}

  StoredTensors read() {
    for (char code = take(1)[0]; code != '.'; code = take(1)[0]) {
      if (!read_value(code) && !read_structure(code)) refuse_content("other objects");
    }
    const Object& top = *pop();
    if (!top.is_dict) refuse_content("something that is no dict");
    StoredTensors tensors;
    for (std::size_t i = 0; i + 1 < top.items.size(); i += 2) {
      const std::string& name = top.items[i]->text;
      if (!top.items[i + 1]->tensor) refuse_content(fmt::format("'{}', which is no tensor", name));
      tensors[name] = *top.items[i + 1]->tensor;
    }
    return tensors;
  }

 private:
  bool read_value(char code) {
    switch (static_cast<unsigned char>(code)) {
      case 'N':   // NONE
      case 0x88:  // NEWTRUE
      case 0x89:  // NEWFALSE
      case ')':   // EMPTY_TUPLE
      case ']':   // EMPTY_LIST
        return push({});
      case '}':  // EMPTY_DICT
        return push({.is_dict = true});
      case 'K':  // BININT1
        return push({.number = integer(1)});
      case 'M':  // BININT2
        return push({.number = integer(2)});
      case 'J':  // BININT
        return push({.number = static_cast<std::int32_t>(integer(4))});
      case 0x8a:  // LONG1
        return push({.number = integer(integer(1))});
      case 'G':  // BINFLOAT
        take(8);
        return push({});
      case 'X':  // BINUNICODE
        return push({.text = std::string(take(integer(4)))});
      case 0x8c:  // SHORT_BINUNICODE
        return push({.text = std::string(take(integer(1)))});
      case 'c': {  // GLOBAL
        const std::string module = line();
        return push({.text = module + "." + line()});
      }
      case 0x93: {  // STACK_GLOBAL
        const auto names = pop_last(2);
        return push({.text = names[0]->text + "." + names[1]->text});
      }
      case 0x85:  // TUPLE1 to TUPLE3
      case 0x86:
      case 0x87:
        return push({.items = pop_last(static_cast<unsigned char>(code) - 0x84)});
      case 't':  // TUPLE
        return push({.items = pop_marked()});
      case 'Q':  // BINPERSID
        return push(storage(*pop()));
      case 'R': {  // REDUCE
        const auto call = pop_last(2);
        return push(result_of(call[0]->text, call[1]->items));
      }
      default:
        return false;
    }
  }

  bool read_structure(char code) {
    switch (static_cast<unsigned char>(code)) {
      case 0x80:  // PROTO
        take(1);
        break;
      case 0x95:  // FRAME
        take(8);
        break;
      case '(':  // MARK
        marks_.push_back(stack_.size());
        break;
      case 'q':  // BINPUT
      case 'r':  // LONG_BINPUT
        memo_[integer(code == 'q' ? 1 : 4)] = top();
        break;
      case 0x94:  // MEMOIZE
        memo_.emplace(std::ssize(memo_), top());
        break;
      case 'h':    // BINGET
      case 'j': {  // LONG_BINGET
        const auto found = memo_.find(integer(code == 'h' ? 1 : 4));
        expect(found != memo_.end());
        stack_.push_back(found->second);
        break;
      }
      case 'a':    // APPEND
      case 's':    // SETITEM
      case 'e':    // APPENDS
      case 'u': {  // SETITEMS
        const auto items =
            code == 'e' || code == 'u' ? pop_marked() : pop_last(code == 'a' ? 1 : 2);
        top()->items.append_range(items);
        break;
      }
      case 'b':  // BUILD, which gives the dict its versions of modules.
        pop();
        break;
      default:
        return false;
    }
    return true;
  }

  /// From ("storage", type, key, device, size).
  [[nodiscard]] Object storage(const Object& id) const {
    expect(id.items.size() == 5);
    const std::string& type = id.items[1]->text;
    for (const auto& [name, dtype] : storage_types) {
      if (name == type) return {.tensor = StoredTensor{"data/" + id.items[2]->text, dtype}};
    }
    refuse_content("a " + type);
  }

  [[nodiscard]] Object result_of(const std::string& function,
                                 const std::vector<Object*>& arguments) const {
    if (function == "collections.OrderedDict") return {.is_dict = true};
    if (function == "torch._utils._rebuild_parameter" && !arguments.empty()) return *arguments[0];
    // A seventh argument would say that the values are to be negated or conjugated.
    if (function != "torch._utils._rebuild_tensor_v2" || arguments.size() != 6) {
      refuse_content("a result of " + function);
    }
    expect(arguments[0]->tensor.has_value());
    StoredTensor tensor{arguments[0]->tensor->file, arguments[0]->tensor->dtype};
    tensor.offset = arguments[1]->number;
    for (const Object* extent : arguments[2]->items) tensor.shape.push_back(extent->number);
    for (const Object* stride : arguments[3]->items) tensor.strides.push_back(stride->number);
    return {.tensor = tensor};
  }

  std::string_view take(std::size_t count) {
    expect(count <= rest_.size());
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::int64_t integer(std::size_t bytes) {
    expect(bytes <= 8);
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < bytes; ++i) {
      value |= std::uint64_t{static_cast<unsigned char>(take(1)[0])} << (8 * i);
    }
    return static_cast<std::int64_t>(value);
  }

  std::string line() {
    std::string text(take(rest_.find('\n')));
    take(1);
    return text;
  }

  bool push(Object object) {
    stack_.push_back(&objects_.emplace_back(std::move(object)));
    return true;
  }

  Object* top() {
    expect(!stack_.empty());
    return stack_.back();
  }

  Object* pop() { return pop_last(1)[0]; }

  std::vector<Object*> pop_last(std::size_t count) {
    expect(count <= stack_.size());
    std::vector<Object*> last(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return last;
  }

  std::vector<Object*> pop_marked() {
    expect(!marks_.empty());
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return pop_last(stack_.size() - mark);
  }

  void expect(bool holds) const {
    if (!holds) archive_.refuse_damaged("data.pkl makes no sense");
  }

  [[noreturn]] void refuse_content(const std::string& what) const {
    fail(ErrorCode::invalid_argument,
         "{} is no plain state dict: it holds {}; save one with torch.save(module.state_dict(), "
         "file)",
         archive_.origin, what);
  }

  const Archive& archive_;
  std::string_view rest_;
  std::deque<Object> objects_;
  std::vector<Object*> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::int64_t, Object*> memo_;
};

}  // namespace

StoredTensors find_state_dict(const Archive& archive) { return Unpickler(archive).read(); }

}  // namespace plait::learn
