#include <algorithm>

#include "learn/config/sections.hpp"
#include "learn/messages.hpp"
#include "learn/rl/specs.hpp"

namespace plait::learn {
namespace {

LossSpec read_loss(Section& section) {
  static constexpr auto types =
      std::to_array<std::string_view>({"mse", "l1", "huber", "torchscript", "pt2"});
  static constexpr auto reductions = std::to_array<std::string_view>({"mean", "sum", "none"});
  const std::size_t type = section.choice("type", types);
  LossSpec spec;
  section.settings("parameters", [&](Section& keys) {
    if (type > static_cast<std::size_t>(Distance::Kind::huber)) {
      spec.file = keys.file("filename");
    } else {
      spec.distance.kind = static_cast<Distance::Kind>(type);
    }
    if (types[type] == "huber") spec.distance.delta = keys.number("delta", positive, 1);
    spec.reduction = static_cast<LossSpec::Reduction>(keys.choice("reduction", reductions, 0));
  });
  return spec;
}

Scale read_scale(Section& keys) {
  // Wider than float32: scaling is how values of any size get into its range.
  Scale scale{keys.numbers("mean", {.low = -1e300, .high = 1e300}, 0),
              keys.numbers("std", {.low = 1e-300, .high = 1e300}, 1),
              static_cast<Scale::Channels>(keys.choice("channels", channels_names, 0))};
  const std::size_t count = std::max(scale.mean.size(), scale.deviation.size());
  for (std::vector<double>* values : {&scale.mean, &scale.deviation}) {
    keys.require(values->size() == 1 || values->size() == count, "std",
                 "must have as many values as mean, unless one of them is a single number");
    values->resize(count, values->front());
  }
  return scale;
}

ScalingSpec read_scaling(Section& section) {
  ScalingSpec spec;
  for (auto [key, scales] :
       {std::pair("input", &spec.inputs), std::pair("output", &spec.outputs)}) {
    section.sections(key, [list = scales](Section& keys, std::size_t index) {
      list->resize(index + 1);
      list->back() = read_scale(keys);
    });
  }
  return spec;
}

}  // namespace

OptimizerSpec read_optimizer(Section& section) {
  using Kind = OptimizerSpec::Kind;
  static constexpr auto types = std::to_array<std::string_view>({"adam", "adamw", "sgd"});
  OptimizerSpec spec;
  spec.kind = static_cast<Kind>(section.choice("type", types));
  section.settings("parameters", [&](Section& keys) {
    spec.learning_rate = keys.number("learning_rate", not_negative, 0.001);
    spec.weight_decay =
        keys.number("weight_decay", not_negative, spec.kind == Kind::adamw ? 0.01 : 0);
    if (spec.kind == Kind::sgd) {
      spec.momentum = keys.number("momentum", not_negative, 0);
      spec.dampening = keys.number("dampening", fraction, 0);
      spec.nesterov = keys.flag("nesterov", false);
      keys.require(!spec.nesterov || (spec.momentum > 0 && spec.dampening == 0), "nesterov",
                   "needs a momentum above 0 and no dampening");
    } else {
      spec.beta1 = keys.number("beta1", below_one, 0.9);
      spec.beta2 = keys.number("beta2", below_one, 0.999);
      // With none, a weight whose gradient is 0 would become 0 / 0.
      spec.eps = keys.number("eps", {.low = 1e-30}, 1e-8);
      spec.amsgrad = keys.flag("amsgrad", false);
    }
  });
  section.settings("general", [&](Section& keys) {
    spec.accumulation_steps = keys.integer("grad_accumulation_steps", at_least_one, 1);
    spec.max_grad_norm = keys.number("max_grad_norm", not_negative, 0);
  });
  return spec;
}

ScheduleSpec read_schedule(Section& section) {
  using Kind = ScheduleSpec::Kind;
  static constexpr auto types = std::to_array<std::string_view>(
      {"constant", "step", "multistep", "polynomial", "cosine_annealing", "linear"});
  ScheduleSpec spec;
  spec.kind = static_cast<Kind>(section.choice("type", types));
  section.settings("parameters", [&](Section& keys) {
    switch (spec.kind) {
      case Kind::constant:
        break;
      case Kind::step:
        spec.length = keys.integer("step_size", at_least_one);
        spec.gamma = keys.number("gamma", not_negative, 0.1);
        break;
      case Kind::multistep:
        spec.milestones = keys.integers("milestones", not_negative, 0);
        keys.require(std::ranges::is_sorted(spec.milestones), "milestones", "must be ascending");
        spec.gamma = keys.number("gamma", not_negative, 0.1);
        break;
      case Kind::polynomial:
        spec.length = keys.integer("total_iters", at_least_one);
        spec.power = keys.number("power", not_negative, 1);
        break;
      case Kind::cosine_annealing:
        spec.length = keys.integer("T_max", at_least_one);
        spec.eta_min = keys.number("eta_min", not_negative, 0);
        break;
      case Kind::linear:
        spec.length = keys.integer("total_iters", at_least_one);
        spec.start_factor = keys.number("start_factor", not_negative, 1.0 / 3);
        spec.end_factor = keys.number("end_factor", not_negative, 1);
        break;
    }
  });
  return spec;
}

GeneralSpec read_general(Section& top) {
  GeneralSpec spec;
  // The copy beside the log has this key, and must be as good as the original.
  top.ignore("identifier");
  top.settings("general", [&](Section& keys) {
    spec.report_frequency = keys.integer("report_frequency", not_negative, 0);
    spec.log_metrics = keys.flag("enable_wandb_hook", false);
    spec.verbose = keys.flag("verbose", false);
    spec.cuda_graphs = keys.flag("enable_cuda_graphs", false);
  });
  return spec;
}

ModelSpec read_model(Section& top) {
  ModelSpec spec;
  if (describes_agent(top)) refuse("this is the configuration of an agent, and not of a model");
  spec.general = read_general(top);
  top.section("model", [&](Section& section) { spec.network = read_network(section); }, true);
  top.section("scaling", [&](Section& section) { spec.scaling = read_scaling(section); });
  top.section("loss", [&](Section& section) { spec.loss = read_loss(section); });
  top.section("optimizer", [&](Section& section) { spec.optimizer = read_optimizer(section); });
  top.section("lr_scheduler", [&](Section& section) { spec.schedule = read_schedule(section); });
  return spec;
}

}  // namespace plait::learn
