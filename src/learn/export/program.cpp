#include "learn/export/program.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "learn/export/modes.hpp"

namespace plait::learn {
namespace {

using Json = nlohmann::json;
using Argument = Program::Argument;
using Kind = Argument::Kind;

constexpr int known_schema = 8;
constexpr int strided_layout = 7;

constexpr auto type_codes = std::to_array<std::pair<int, DType>>({
    {1, DType::uint8},
    {2, DType::int8},
    {3, DType::int16},
    {4, DType::int32},
    {5, DType::int64},
    {6, DType::float16},
    {7, DType::float32},
    {8, DType::float64},
    {9, DType::complex32},
    {10, DType::complex64},
    {11, DType::complex128},
    {12, DType::boolean},
    {13, DType::bfloat16},
    {28, DType::uint16},
    {29, DType::float8_e4m3fn},
    {30, DType::float8_e5m2},
    {31, DType::float8_e4m3fnuz},
    {32, DType::float8_e5m2fnuz},
    {34, DType::uint32},
    {35, DType::uint64},
});

/// Python may write Infinity and NaN bare, which is no JSON. They get quotes.
Json parse_json(std::string_view text) {
  std::string quoted;
  bool is_in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    std::size_t length = is_in_string && rest[0] == '\\' ? 2 : 1;
    bool is_bare = false;
    for (const std::string_view word : {"Infinity", "-Infinity", "NaN"}) {
      if (is_in_string || !rest.starts_with(word)) continue;
      length = word.size();
      is_bare = true;
    }
    is_in_string ^= rest[0] == '"';
    quoted.append(is_bare ? 1 : 0, '"').append(rest.substr(0, length)).append(is_bare ? 1 : 0, '"');
    i += length - 1;
  }
  return Json::parse(quoted);
}

double real_of(const Json& json) {
  return json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>();
}

/// The name and the content of a union's one field.
std::pair<std::string, const Json&> field_of(const Json& choice) {
  if (!choice.is_object() || choice.size() != 1) throw std::out_of_range("a union is malformed");
  return {choice.begin().key(), choice.begin().value()};
}

class ProgramReader {
 public:
  explicit ProgramReader(const Archive& archive) : archive_(archive) {}

  Program read() && {
    if (const std::string& version = archive_.file("archive_version"); version != "0") {
      refuse_feature(fmt::format("version {} of the archive's layout", version));
    }
    const std::string name = model_name();
    const Json top = parse_json(archive_.file(fmt::format("models/{}.json", name)));
    if (const int schema = top.at("schema_version").at("major"); schema != known_schema) {
      fail(ErrorCode::unavailable,
           "{} has version {} of torch.export's schema, and Plait reads version {}; {}",
           archive_.origin, schema, known_schema,
           schema > known_schema ? "upgrade Plait" : "export it again");
    }
    weights_ = payloads(name, "weights");
    constants_ = payloads(name, "constants");

    const Json& module = top.at("graph_module");
    const Json& graph = module.at("graph");
    Names names;
    for (const Json& spec : module.at("signature").at("input_specs")) {
      read_input(spec, graph, names);
    }
    read_nodes(graph, names, true, program_.body);
    for (const Json& spec : module.at("signature").at("output_specs")) read_output(spec, names);
    read_conditions(top);
    if (was_exported_in_training(program_.body)) program_.not_for_training.clear();
    return std::move(program_);
  }

 private:
  using Names = std::map<std::string, Argument>;

  [[noreturn]] void refuse_feature(const std::string& what) const {
    fail(ErrorCode::unavailable, "{} uses {}, which Plait cannot run", archive_.origin, what);
  }

  [[nodiscard]] std::string model_name() const {
    std::vector<std::string> names;
    for (const auto& [path, content] : archive_.files) {
      if (path.starts_with("models/") && path.ends_with(".json")) {
        names.push_back(path.substr(7, path.size() - 12));
      }
    }
    if (names.size() != 1) refuse_feature(fmt::format("{} programs in one file", names.size()));
    return names[0];
  }

  [[nodiscard]] Json payloads(const std::string& name, std::string_view kind) const {
    const std::string path = fmt::format("data/{0}/{1}_{0}_config.json", kind, name);
    return parse_json(archive_.file(path)).at("config");
  }

  [[nodiscard]] DType dtype_of(int code) const {
    for (const auto& [known, dtype] : type_codes) {
      if (known == code) return dtype;
    }
    refuse_feature(fmt::format("the element type number {}", code));
  }

  [[nodiscard]] StoredTensor stored(const std::string& name) const {
    const bool is_weight = weights_.contains(name);
    const Json& payload = (is_weight ? weights_ : constants_).at(name);
    if (payload.at("use_pickle") || payload.at("tensor_meta").at("layout") != strided_layout) {
      refuse_feature(fmt::format("'{}' as a sparse tensor or a subclass of tensors", name));
    }
    const Json& meta = payload.at("tensor_meta");
    StoredTensor tensor{fmt::format("data/{}/{}", is_weight ? "weights" : "constants",
                                    payload.at("path_name").get<std::string>()),
                        dtype_of(meta.at("dtype"))};
    for (const Json& extent : meta.at("sizes")) tensor.shape.push_back(extent.at("as_int"));
    for (const Json& stride : meta.at("strides")) tensor.strides.push_back(stride.at("as_int"));
    tensor.offset = meta.at("storage_offset").at("as_int");
    tensor.is_trained = meta.at("requires_grad");
    return tensor;
  }

  int define(const Json& name, Names& names) {
    names[name] = {Kind::slot, program_.slots};
    return program_.slots++;
  }

  /// With `defines`, each name in it gets a new slot.
  Argument argument(const Json& json, Names& names, bool defines = false) {
    if (json.is_array()) {
      Argument list{Kind::list};
      for (const Json& item : json) list.items.push_back(argument(item, names, defines));
      return list;
    }
    if (json.is_boolean()) return {Kind::truth, json.get<bool>() ? 1 : 0};
    if (json.is_number_integer()) return {Kind::integer, json};
    if (json.is_number()) return {.kind = Kind::real, .real = real_of(json)};
    if (json.is_string()) return {.kind = Kind::text, .text = json};

    const auto [field, content] = field_of(json);
    if (field == "name" || field == "as_name") {
      if (defines) define(content, names);
      return names.at(content);
    }
    if (field == "as_none") return {};
    if (field == "as_device") return {Kind::device};
    if (field == "as_float") return {.kind = Kind::real, .real = real_of(content)};
    if (field == "as_floats") {
      Argument list{Kind::list};
      for (const Json& item : content)
        list.items.push_back({.kind = Kind::real, .real = real_of(item)});
      return list;
    }
    if (field == "as_complex") {
      return {.kind = Kind::complex,
              .real = {real_of(content.at("real")), real_of(content.at("imag"))}};
    }
    if (field == "as_scalar_type") return {Kind::dtype, std::to_underlying(dtype_of(content))};
    if (field == "as_memory_format") return {Kind::memory_format, content};
    if (field == "as_layout") {
      if (content != strided_layout) refuse_feature("sparse tensors");
      return {Kind::strided_layout};
    }
    if (field == "as_graph" || field == "as_custom_obj" || field == "as_operator" ||
        field == "as_string_to_argument") {
      refuse_feature(fmt::format("an argument of the kind {}", field));
    }
    return argument(content, names, defines);
  }

  void read_input(const Json& spec, const Json& graph, Names& names) {
    using MemberKind = Program::Member::Kind;
    const auto [role, content] = field_of(spec);
    if (role == "constant_input") return;
    if (role == "user_input") {
      const auto [kind, value] = field_of(content.at("arg"));
      if (kind.starts_with("as_sym")) refuse_feature("an input that is a number and no tensor");
      if (kind != "as_tensor") return;
      program_.inputs.push_back(define(value.at("name"), names));
      return read_shape(value.at("name"), graph);
    }
    if (role != "parameter" && role != "buffer" && role != "tensor_constant") {
      refuse_feature(fmt::format("an input of the kind {}", role));
    }
    const std::string name = content.at(role + "_name");
    const MemberKind kind = role == "parameter"         ? MemberKind::parameter
                            : role == "tensor_constant" ? MemberKind::constant
                            : content.at("persistent")  ? MemberKind::buffer
                                                        : MemberKind::transient_buffer;
    program_.members.push_back(
        {name, kind, define(content.at("arg").at("name"), names), stored(name)});
  }

  void read_shape(const std::string& name, const Json& graph) {
    const Json& meta = graph.at("tensor_values").at(name);
    Signature::Input input{name, name, dtype_of(meta.at("dtype")), {}, {}};
    for (const Json& extent : meta.at("sizes")) {
      const auto [kind, value] = field_of(extent);
      const bool is_fixed = kind == "as_int";
      const std::string text = is_fixed ? value.dump() : value.at("expr_str").get<std::string>();
      const auto formula = Expression::parse(text);
      if (!formula) refuse_feature(fmt::format("the extent {}", text));
      input.extents.push_back(*formula);
      const Json& example = is_fixed ? value : value.at("hint");
      input.example.push_back(example.is_object() ? example.at("as_int")
                              : is_fixed          ? value
                                                  : Json(1));
    }
    program_.signature.inputs.push_back(std::move(input));
  }

  void read_output(const Json& spec, Names& names) {
    const auto [role, content] = field_of(spec);
    if (role == "user_input_mutation") return;
    if (role != "user_output" && role != "buffer_mutation") {
      refuse_feature(fmt::format("a result of the kind {}", role));
    }
    const Argument value = argument(content.at("arg"), names);
    if (role == "user_output") return program_.body.results.push_back(value);
    const auto buffer = std::ranges::find(
        program_.members, content.at("buffer_name").get<std::string>(), &Program::Member::name);
    if (buffer == program_.members.end()) throw std::out_of_range("a buffer is missing");
    program_.updates.emplace_back(buffer->slot, value.integer);
  }

  void read_conditions(const Json& top) {
    Signature& signature = program_.signature;
    const auto bound = [](const Json& json) {
      return json.is_null() ? std::nullopt : std::optional(json.get<std::int64_t>());
    };
    for (const auto& [text, range] : top.at("range_constraints").items()) {
      if (const auto extent = Expression::parse(text)) {
        signature.ranges.push_back(
            {*extent, bound(range.at("min_val")), bound(range.at("max_val"))});
      }
    }
    for (const std::string text : top.value("guards_code", Json::array())) {
      if (const auto condition = Expression::parse(text))
        signature.guards.push_back({text, *condition});
    }
    const Json arguments = top.value(
        Json::json_pointer("/graph_module/module_call_graph/0/signature/forward_arg_names"),
        Json());
    if (!arguments.is_array() || arguments.size() != signature.inputs.size()) return;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      // The graph adds a number to a name that Python has a use for, such as `input`.
      const std::string name = arguments[i];
      if (signature.inputs[i].name == name + "_1") signature.inputs[i].argument = name;
    }
  }

  void read_nodes(const Json& graph, Names& names, bool has_gradient, Program::Block& block) {
    constexpr std::string_view higher_order = "torch.ops.higher_order.";
    for (const Json& json : graph.at("nodes")) {
      Program::Node node{.target = json.at("target"), .has_gradient = has_gradient};
      const Json& inputs = json.at("inputs");
      if (node.target == "torch.ops.aten._assert_tensor_metadata.default") continue;
      if (node.target.starts_with(std::string(higher_order) + "wrap_with_")) {
        read_context(json, names, has_gradient, block);
        continue;
      }
      if (node.target == std::string(higher_order) + "cond") {
        node.arguments.emplace_back("", argument(inputs.at(0).at("arg"), names));
        const std::vector<Argument> operands = argument(inputs.at(3).at("arg"), names).items;
        for (const int i : {1, 2}) {
          Program::Block& branch = node.branches.emplace_back();
          branch.results = read_subgraph(inputs.at(i), operands, has_gradient, branch);
        }
      } else if (node.target.starts_with(higher_order)) {
        refuse_feature("the operator " + node.target);
      } else {
        for (const Json& input : inputs) {
          node.arguments.emplace_back(input.at("name"), argument(input.at("arg"), names));
        }
      }
      node.results = argument(json.at("outputs"), names, true).items;
      note_fixed_mode(json, node);
      block.nodes.push_back(std::move(node));
    }
  }

  /// The nodes under a `with torch.no_grad()` or the like join those around them.
  void read_context(const Json& json, Names& names, bool has_gradient, Program::Block& block) {
    const std::string target = json.at("target");
    const Json& inputs = json.at("inputs");
    const bool is_autocast = target.ends_with("wrap_with_autocast");
    if (!is_autocast && !target.ends_with("set_grad_enabled"))
      refuse_feature("the operator " + target);
    const bool is_on = inputs.at(is_autocast ? 2 : 0).at("arg").at("as_bool");
    if (is_autocast && is_on) refuse_feature("torch.autocast");

    const std::size_t body = is_autocast ? 4 : 1;
    std::vector<Argument> operands;
    for (std::size_t i = body + 1; i < inputs.size(); ++i) {
      operands.push_back(argument(inputs[i].at("arg"), names));
    }
    const auto results =
        read_subgraph(inputs.at(body), operands, is_autocast ? has_gradient : is_on, block);
    if (!results.empty()) bind(json.at("outputs"), results, names);
  }

  std::vector<Argument> read_subgraph(const Json& input, const std::vector<Argument>& operands,
                                      bool has_gradient, Program::Block& block) {
    const Json& graph = input.at("arg").at("as_graph").at("graph");
    Names names;
    bind(graph.at("inputs"), operands, names);
    read_nodes(graph, names, has_gradient, block);
    return argument(graph.at("outputs"), names).items;
  }

  /// Gives the names in `json` to these values, in turn.
  static void bind(const Json& json, const std::vector<Argument>& values, Names& names) {
    const bool is_one_list = json.size() == 1 && field_of(json[0]).second.is_array();
    const Json& entries = is_one_list ? field_of(json[0]).second : json;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const Json* entry = &entries[i];
      std::string field;
      while (entry->is_object()) {
        field = field_of(*entry).first;
        entry = &field_of(*entry).second;
      }
      if (field == "name" || field == "as_name") names[*entry] = values.at(i);
    }
  }

  /// Decomposing a graph turns some operators into others that have no flag.
  void note_fixed_mode(const Json& json, const Program::Node& node) {
    const std::string& target = node.target;
    constexpr std::string_view advice = "; save the program without run_decompositions";
    if (target.contains("batch_norm") && target.contains("no_training")) {
      program_.not_for_training =
          fmt::format("its BatchNorm is fixed in evaluation mode{}", advice);
    }
    // An export loses the cumulative average that `momentum=None` stands for.
    const auto has = [&](std::string_view name, Kind kind) {
      return std::ranges::any_of(node.arguments, [&](const auto& named) {
        return named.first == name && named.second.kind == kind && named.second.real == 0.0;
      });
    };
    if (target.contains("batch_norm") && has("running_mean", Kind::slot) &&
        has("momentum", Kind::real)) {
      program_.not_for_training = "its BatchNorm has no momentum; give it one, or use TorchScript";
    }
    const std::string source = json.at("metadata").value("torch_fn", "");
    if (target.contains("bernoulli") && source.contains("dropout")) {
      program_.not_for_inference = fmt::format("its dropout is fixed in training mode{}", advice);
    }
  }

  const Archive& archive_;
  Json weights_;
  Json constants_;
  Program program_;
};

}  // namespace

Program Program::read(const Archive& archive) {
  try {
    return ProgramReader(archive).read();
  } catch (const Json::exception& error) {
    archive.refuse_damaged(error.what());
  } catch (const std::logic_error& error) {
    archive.refuse_damaged(fmt::format("its graph makes no sense ({})", error.what()));
  }
}

StoredTensors Program::state() const {
  StoredTensors tensors;
  for (const Member& member : members) {
    if (member.kind != Member::Kind::constant) tensors[member.name] = member.tensor;
  }
  return tensors;
}

}  // namespace plait::learn
