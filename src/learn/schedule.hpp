#pragma once

#include <cstdint>

#include "learn/specs.hpp"

namespace plait::learn {

/// The learning rate of update number `update`, from 0, as PyTorch's scheduler gives it.
double scheduled_rate(const ScheduleSpec& schedule, double base_rate, std::int64_t update);

}  // namespace plait::learn
