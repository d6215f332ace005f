#include <fmt/format.h>

#include <utility>

#include "learn/config/sections.hpp"

namespace plait::learn {
namespace {

using Sizes = std::vector<std::int64_t>;

constexpr Range widths{.low = 1, .high = 1 << 28};
constexpr std::size_t max_layers = 10000;

Activation read_activation(Section& keys, std::string_view key, Activation fallback) {
  return static_cast<Activation>(
      keys.choice(key, activation_names, static_cast<std::size_t>(fallback)));
}

Sizes read_sizes(Section& keys, std::string_view key, std::size_t least_count) {
  Sizes sizes = keys.integers(key, widths, least_count);
  keys.require(sizes.size() <= max_layers, key, fmt::format("has over {} layers", max_layers));
  return sizes;
}

/// Adds layers one behind the other.
class Chain {
 public:
  Chain(DenseSpec& spec, std::int64_t width) : spec_(spec), width_(width) {}

  void hidden(std::string name, std::string extra_bias, std::int64_t width, Activation f) {
    spec_.layers.push_back({std::move(name), std::move(extra_bias), last_, width_, width, f, true});
    last_ = static_cast<int>(spec_.layers.size()) - 1;
    width_ = width;
  }

  /// A last layer, cut into `parts` outputs of this width. The chain itself stays where it was.
  void head(std::string name, std::string extra_bias, std::int64_t width, int parts = 1,
            Activation f = Activation::identity) const {
    spec_.layers.push_back(
        {std::move(name), std::move(extra_bias), last_, width_, width * parts, f});
    for (int part = 0; part < parts; ++part) add_output(part * width, width);
  }

  /// An output that is the same trained vector for every sample.
  void vector(std::string name, std::int64_t width) const {
    spec_.layers.push_back({.name = std::move(name), .extra_bias = "", .outputs = width});
    add_output(0, width);
  }

 private:
  void add_output(std::int64_t first, std::int64_t width) const {
    spec_.outputs.push_back({static_cast<int>(spec_.layers.size()) - 1, first, width});
  }

  DenseSpec& spec_;
  int last_ = -1;
  std::int64_t width_;
};

Chain encoder(DenseSpec& spec, std::span<const std::int64_t> sizes, Activation f) {
  Chain chain(spec, sizes[0]);
  for (std::size_t i = 0; i + 1 < sizes.size(); ++i) {
    chain.hidden(fmt::format("encoder_fc_{}", i), fmt::format("encoder_b_{}", i), sizes[i + 1], f);
  }
  return chain;
}

void read_mlp(Section& keys, DenseSpec& spec, Activation f, bool is_critic) {
  const Sizes sizes = read_sizes(keys, "layer_sizes", 2);
  Activation last = Activation::identity;
  if (is_critic) {
    spec.inputs = 2;
    keys.require(sizes.back() == 1, "layer_sizes", "must end in 1: a critic gives one value");
  } else {
    spec.flatten = keys.flag("flatten_non_batch_dims", true);
    last = read_activation(keys, "output_activation", last);
  }
  Chain chain(spec, sizes[0]);
  const std::size_t hidden = sizes.size() - 2;
  for (std::size_t i = 0; i < hidden; ++i) {
    chain.hidden(fmt::format("fc{}", i), fmt::format("b{}", i), sizes[i + 1], f);
  }
  chain.head(fmt::format("fc{}", hidden), "", sizes.back(), 1, last);
}

void read_sac_mlp(Section& keys, DenseSpec& spec, Activation f) {
  const Sizes sizes = read_sizes(keys, "layer_sizes", 2);
  const bool dependent = keys.flag("state_dependent_sigma", true);
  const double log_sigma = keys.number("log_sigma_init", any_number, 0);
  const std::size_t i = sizes.size() - 2;
  const Chain chain = encoder(spec, std::span(sizes).first(i + 1), f);
  chain.head(fmt::format("out_fc_1_{}", i), fmt::format("out_b_1_{}", i), sizes.back());
  if (dependent) {
    chain.head(fmt::format("out_fc_2_{}", i), fmt::format("out_b_2_{}", i), sizes.back());
  } else {
    chain.vector(fmt::format("out_b_2_{}", i), sizes.back());
  }
  spec.outputs.back().initial = log_sigma;
}

void read_actor_critic_mlp(Section& keys, DenseSpec& spec, Activation f) {
  const Sizes shared = read_sizes(keys, "encoder_layer_sizes", 1);
  const Sizes actor_sizes = read_sizes(keys, "actor_layer_sizes", 2);
  const Sizes value_sizes = read_sizes(keys, "value_layer_sizes", 1);
  keys.require(value_sizes.back() == 1, "value_layer_sizes",
               "must end in 1: a state has one value");
  const Activation in_heads = read_activation(keys, "head_activation", Activation::tanh);
  const bool dependent = keys.flag("state_dependent_sigma", true);
  const double log_sigma = keys.number("log_sigma_init", any_number, 0);

  const Chain trunk = encoder(spec, shared, f);
  const auto name = [](const char* head, const char* kind, std::size_t i) {
    return fmt::format("{}_{}_{}", head, kind, i == 0 ? "entry" : std::to_string(i - 1));
  };
  const auto branch = [&](const char* head, const Sizes& sizes) {
    Chain chain = trunk;
    for (std::size_t i = 0; i + 1 < sizes.size(); ++i) {
      chain.hidden(name(head, "fc", i), name(head, "b", i), sizes[i], in_heads);
    }
    return chain;
  };
  const Chain actor = branch("actor", actor_sizes);
  actor.head("actor_fc_mu", "actor_b_mu", actor_sizes.back(), dependent ? 2 : 1);
  if (!dependent) actor.vector("actor_b_log_sigma", actor_sizes.back());
  spec.outputs.back().initial = log_sigma;
  const std::size_t last = value_sizes.size() - 1;
  branch("value", value_sizes).head(name("value", "fc", last), name("value", "b", last), 1);
}

}  // namespace

NetworkSpec read_network(Section& section) {
  static constexpr auto types = std::to_array<std::string_view>(
      {"mlp", "criticmlp", "sacmlp", "actorcriticmlp", "torchscript", "pt2"});
  static constexpr auto dtypes = std::to_array<std::string_view>({"auto", "float32", "float64"});
  const std::string_view type = types[section.choice("type", types)];
  NetworkSpec network;
  section.settings("parameters", [&](Section& keys) {
    if (!type.ends_with("mlp")) {
      network.file = keys.file("filename");
      return;
    }
    DenseSpec& spec = network.dense.emplace();
    const Activation f = read_activation(keys, "activation", Activation::relu);
    if (type == "sacmlp") {
      read_sac_mlp(keys, spec, f);
    } else if (type == "actorcriticmlp") {
      read_actor_critic_mlp(keys, spec, f);
    } else {
      read_mlp(keys, spec, f, type == "criticmlp");
    }
    spec.dropout = keys.number("dropout", fraction, 0);
    if (const std::size_t dtype = keys.choice("dtype", dtypes, 0)) {
      spec.dtype = dtype == 1 ? DType::float32 : DType::float64;
    }
  });
  return network;
}

}  // namespace plait::learn
