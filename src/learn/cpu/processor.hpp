#pragma once

#include <memory>

#include "learn/processor.hpp"
#include "learn/team.hpp"

namespace plait::learn::cpu {

/// Large calls are spread over `team`, which must outlive the processor.
std::unique_ptr<Processor> make_processor(Team& team);

}  // namespace plait::learn::cpu
