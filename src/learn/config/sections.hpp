#pragma once

// The sections of a configuration. Each function reads the one of its name.

#include "learn/config/section.hpp"
#include "learn/specs.hpp"

namespace plait::learn {

NetworkSpec read_network(Section& section);
OptimizerSpec read_optimizer(Section& section);
ScheduleSpec read_schedule(Section& section);

/// These take the top level.
GeneralSpec read_general(Section& top);
ModelSpec read_model(Section& top);

/// What ranks must agree on in a resolved configuration: all but `general`, buffers and paths.
std::string shared_settings(const std::string& resolved);
inline constexpr std::string_view differing_configurations =
    "the ranks were given different configurations; compare what `plait check` prints for them";

void print_settings(const std::string& name, const std::string& resolved);

}  // namespace plait::learn
