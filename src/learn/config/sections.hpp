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

}  // namespace plait::learn
