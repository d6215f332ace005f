#include "learn/description.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "learn/runtime.hpp"
#include "learn/store/records.hpp"

namespace plait::learn {
namespace {

using Json = nlohmann::json;
using Scales = std::vector<std::optional<Scale>>;

constexpr int format_version = 1;

template <class Enum>
Enum named(std::span<const std::string_view> names, const Json& name) {
  const auto found = std::ranges::find(names, name.get<std::string>());
  if (found == names.end()) throw std::out_of_range("the name " + name.dump() + " is unknown");
  return static_cast<Enum>(found - names.begin());
}

Json write_network(const DenseSpec& spec) {
  Json network{{"inputs", spec.inputs}, {"flatten", spec.flatten}, {"dropout", spec.dropout}};
  for (const LayerSpec& layer : spec.layers) {
    network["layers"].push_back(
        {{"name", layer.name},
         {"source", layer.source},
         {"inputs", layer.inputs},
         {"outputs", layer.outputs},
         {"activation", activation_names[static_cast<int>(layer.activation)]},
         {"dropout", layer.dropout}});
  }
  for (const OutputSpec& output : spec.outputs) {
    network["outputs"].push_back(
        {{"layer", output.layer}, {"first", output.first}, {"width", output.width}});
  }
  return network;
}

DenseSpec read_network(const Json& network) {
  DenseSpec spec{network.at("inputs"), network.at("flatten"), network.at("dropout")};
  for (const Json& layer : network.at("layers")) {
    spec.layers.push_back(
        {layer.at("name"), "", layer.at("source"), layer.at("inputs"), layer.at("outputs"),
         named<Activation>(activation_names, layer.at("activation")), layer.at("dropout")});
  }
  for (const Json& output : network.at("outputs")) {
    spec.outputs.push_back({output.at("layer"), output.at("first"), output.at("width")});
  }
  return spec;
}

Json write_scales(const Scales& scales) {
  Json list = Json::array();
  for (const auto& scale : scales) {
    list.push_back(!scale ? Json()
                          : Json{{"mean", scale->mean},
                                 {"std", scale->deviation},
                                 {"channels", channels_names[static_cast<int>(scale->channels)]}});
  }
  return list;
}

Scales read_scales(const Json& list) {
  Scales scales;
  for (const Json& entry : list) {
    auto& scale = scales.emplace_back();
    if (entry.is_null()) continue;
    scale = Scale{entry.at("mean"), entry.at("std"),
                  named<Scale::Channels>(channels_names, entry.at("channels"))};
    if (scale->mean.empty() || scale->mean.size() != scale->deviation.size()) {
      throw std::out_of_range("a scale's lists differ in length");
    }
  }
  return scales;
}

std::string hex(std::uint64_t value) { return fmt::format("{:016x}", value); }

}  // namespace

std::string write_description(const Description& description) {
  Json json{{"version", format_version},
            {"checksum", hex(description.checksum)},
            {"network", description.dense ? write_network(*description.dense) : Json()},
            {"scaling",
             {{"inputs", write_scales(description.scaling.inputs)},
              {"outputs", write_scales(description.scaling.outputs)}}}};
  // The text is sealed as it stands, so that no library's way of printing numbers matters.
  std::string text = json.dump();
  text.pop_back();
  return fmt::format(R"({},"seal":"{}"}})", text, hex(checksum(text)));
}

std::optional<Description> read_description(const Attachments& attachments,
                                            const std::string& origin) {
  const auto found = attachments.find(description_attachment);
  if (found == attachments.end() || found->second.empty()) return {};
  const std::string& text = found->second;
  try {
    const Json json = Json::parse(text);
    check_version(json.at("version"), format_version, origin);
    if (json.at("seal") != hex(checksum(text.substr(0, text.rfind(R"(,"seal":)"))))) {
      throw std::out_of_range("its checksum differs");
    }
    Description description{std::stoull(json.at("checksum").get<std::string>(), nullptr, 16),
                            {},
                            {read_scales(json.at("scaling").at("inputs")),
                             read_scales(json.at("scaling").at("outputs"))}};
    if (!json.at("network").is_null()) description.dense = read_network(json["network"]);
    return description;
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    fail(ErrorCode::corrupt_data, "{} is damaged in {}: {}", origin, description_attachment,
         error.what());
  }
}

}  // namespace plait::learn
