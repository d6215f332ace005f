#pragma once

#include "capi/learn/named.hpp"
#include "plait/learn/agent.hpp"
#include "plait_rl.h"

namespace plait::capi {

using Agents = Named<learn::Agent>;

extern constinit Agents off_policy_agents;
extern constinit Agents on_policy_agents;

}  // namespace plait::capi

/// Defines a function of both families. What follows its parameters is the expression that it
/// returns, in which `agents` are those of the family.
#define PLAIT_RL_DEFINE(function, parameters, ...)                \
  plait_result_t plait_rl_off_policy_##function parameters {      \
    plait::capi::Agents& agents = plait::capi::off_policy_agents; \
    return __VA_ARGS__;                                           \
  }                                                               \
  plait_result_t plait_rl_on_policy_##function parameters {       \
    plait::capi::Agents& agents = plait::capi::on_policy_agents;  \
    return __VA_ARGS__;                                           \
  }
