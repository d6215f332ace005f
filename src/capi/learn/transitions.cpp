// The calls of an agent that take states: storing, predicting and evaluating.
#include <optional>
#include <type_traits>

#include "capi/learn/agents.hpp"

using plait::TensorView;
using plait::capi::Agents;
using plait::capi::call_of;
using plait::capi::Dense;
using plait::capi::off_policy_agents;
using plait::capi::on_policy_agents;
using plait::capi::view_of;
using plait::learn::Agent;
using plait::learn::Call;
using plait::learn::IndexOrder;

namespace {

/// An array of a call whose one `dtype` is given once.
struct Shaped {
  const void* data = nullptr;
  size_t dim = 0;
  const int64_t* shape = nullptr;
};

/// What the arrays of such a call share.
struct Common {
  plait_datatype_t dtype;
  Call call;
};

Common in_c(plait_datatype_t dtype, void* stream) { return {dtype, {IndexOrder::c, stream}}; }
Common in_fortran(plait_datatype_t dtype, void* stream) {
  return {dtype, {IndexOrder::fortran, stream}};
}

TensorView view(const Shaped& array, const char* name, const Common& common) {
  plait::capi::check_real(common.dtype, name);
  return view_of(Dense{array.data, array.dim, array.shape, common.dtype, common.call.order}, name);
}

TensorView view(const plait_tensor_t& tensor, const char* name, const Common& /*common*/) {
  return view_of(tensor, name);
}

Common general(const plait_call_t* call) { return {PLAIT_FLOAT, call_of(call)}; }

std::optional<TensorView> optional_view(const plait_tensor_t& tensor, const char* name) {
  if (tensor.data == nullptr && static_cast<int>(tensor.dtype) == 0) return std::nullopt;
  return view_of(tensor, name);
}

plait_result_t store(Agents& agents, const char* name, const plait_rl_step_t* given,
                     const plait_call_t* call) {
  return agents.use(name, [&](Agent& agent) {
    const plait_rl_step_t& step = plait::capi::required(given, "step");
    agent.store(
        {step.many, view_of(step.state, "state"), view_of(step.action, "action"),
         view_of(step.reward, "reward"), optional_view(step.next_state, "next_state"),
         optional_view(step.terminated, "terminated"), optional_view(step.truncated, "truncated")},
        call_of(call));
  });
}

/// `final_state` is a bool for one environment, and an array for several.
template <class Flags>
plait_result_t update(Agents& agents, const char* name, const Shaped& state, const void* state_new,
                      const Shaped& action, const Shaped& reward, const Flags& final_state,
                      const Common& common) {
  return agents.use(name, [&](Agent& agent) {
    constexpr bool many = std::is_same_v<Flags, Shaped>;
    plait::learn::Transitions step{many, view(state, "state", common),
                                   view(action, "action", common), view(reward, "reward", common)};
    if (!agent.is_on_policy()) {
      step.next_state = view(Shaped{state_new, state.dim, state.shape}, "state_new", common);
    }
    if constexpr (many) {
      step.terminated = view(final_state, "final_state", common);
    } else if (final_state) {
      step.terminated = view_of(plait_const_tensor(&final_state, PLAIT_BOOL, 1), "final_state");
    }
    agent.store(step, common.call);
  });
}

template <class Tensor>
plait_result_t predict(Agents& agents, const char* name, const Tensor& state, const Tensor& action,
                       bool explore, const Common& common) {
  return agents.use(name, [&](Agent& agent) {
    agent.predict(view(state, "state", common), view(action, "action", common), explore,
                  common.call);
  });
}

template <class Tensor>
plait_result_t evaluate(Agents& agents, const char* name, const Tensor& state, const Tensor& action,
                        const Tensor& value, const Common& common) {
  return agents.use(name, [&](Agent& agent) {
    std::optional<TensorView> taken;
    if (!agent.is_on_policy()) taken = view(action, "action", common);
    agent.evaluate(view(state, "state", common), taken, view(value, "reward", common), common.call);
  });
}

}  // namespace

plait_result_t plait_rl_off_policy_update_replay_buffer(const char* name, const void* state_old,
                                                        const void* state_new, size_t state_dim,
                                                        const int64_t* state_shape,
                                                        const void* action_old, size_t action_dim,
                                                        const int64_t* action_shape,
                                                        const void* reward, bool final_state,
                                                        plait_datatype_t dtype, void* stream) {
  return update(off_policy_agents, name, {state_old, state_dim, state_shape}, state_new,
                {action_old, action_dim, action_shape}, {reward}, final_state, in_c(dtype, stream));
}

plait_result_t plait_rl_off_policy_update_replay_buffer_F(const char* name, const void* state_old,
                                                          const void* state_new, size_t state_dim,
                                                          const int64_t* state_shape,
                                                          const void* action_old, size_t action_dim,
                                                          const int64_t* action_shape,
                                                          const void* reward, bool final_state,
                                                          plait_datatype_t dtype, void* stream) {
  return update(off_policy_agents, name, {state_old, state_dim, state_shape}, state_new,
                {action_old, action_dim, action_shape}, {reward}, final_state,
                in_fortran(dtype, stream));
}

plait_result_t plait_rl_off_policy_update_replay_buffer_multi(
    const char* name, const void* state_old, const void* state_new, size_t state_dim,
    const int64_t* state_shape, const void* action_old, size_t action_dim,
    const int64_t* action_shape, const void* reward, size_t reward_dim, const int64_t* reward_shape,
    const void* final_state, size_t final_state_dim, const int64_t* final_state_shape,
    plait_datatype_t dtype, void* stream) {
  return update(off_policy_agents, name, {state_old, state_dim, state_shape}, state_new,
                {action_old, action_dim, action_shape}, {reward, reward_dim, reward_shape},
                Shaped{final_state, final_state_dim, final_state_shape}, in_c(dtype, stream));
}

plait_result_t plait_rl_off_policy_update_replay_buffer_multi_F(
    const char* name, const void* state_old, const void* state_new, size_t state_dim,
    const int64_t* state_shape, const void* action_old, size_t action_dim,
    const int64_t* action_shape, const void* reward, size_t reward_dim, const int64_t* reward_shape,
    const void* final_state, size_t final_state_dim, const int64_t* final_state_shape,
    plait_datatype_t dtype, void* stream) {
  return update(off_policy_agents, name, {state_old, state_dim, state_shape}, state_new,
                {action_old, action_dim, action_shape}, {reward, reward_dim, reward_shape},
                Shaped{final_state, final_state_dim, final_state_shape}, in_fortran(dtype, stream));
}

plait_result_t plait_rl_on_policy_update_rollout_buffer(
    const char* name, const void* state, size_t state_dim, const int64_t* state_shape,
    const void* action, size_t action_dim, const int64_t* action_shape, const void* reward,
    bool final_state, plait_datatype_t dtype, void* stream) {
  return update(on_policy_agents, name, {state, state_dim, state_shape}, nullptr,
                {action, action_dim, action_shape}, {reward}, final_state, in_c(dtype, stream));
}

plait_result_t plait_rl_on_policy_update_rollout_buffer_F(
    const char* name, const void* state, size_t state_dim, const int64_t* state_shape,
    const void* action, size_t action_dim, const int64_t* action_shape, const void* reward,
    bool final_state, plait_datatype_t dtype, void* stream) {
  return update(on_policy_agents, name, {state, state_dim, state_shape}, nullptr,
                {action, action_dim, action_shape}, {reward}, final_state,
                in_fortran(dtype, stream));
}

plait_result_t plait_rl_on_policy_update_rollout_buffer_multi(
    const char* name, const void* state, size_t state_dim, const int64_t* state_shape,
    const void* action, size_t action_dim, const int64_t* action_shape, const void* reward,
    size_t reward_dim, const int64_t* reward_shape, const void* final_state, size_t final_state_dim,
    const int64_t* final_state_shape, plait_datatype_t dtype, void* stream) {
  return update(on_policy_agents, name, {state, state_dim, state_shape}, nullptr,
                {action, action_dim, action_shape}, {reward, reward_dim, reward_shape},
                Shaped{final_state, final_state_dim, final_state_shape}, in_c(dtype, stream));
}

plait_result_t plait_rl_on_policy_update_rollout_buffer_multi_F(
    const char* name, const void* state, size_t state_dim, const int64_t* state_shape,
    const void* action, size_t action_dim, const int64_t* action_shape, const void* reward,
    size_t reward_dim, const int64_t* reward_shape, const void* final_state, size_t final_state_dim,
    const int64_t* final_state_shape, plait_datatype_t dtype, void* stream) {
  return update(on_policy_agents, name, {state, state_dim, state_shape}, nullptr,
                {action, action_dim, action_shape}, {reward, reward_dim, reward_shape},
                Shaped{final_state, final_state_dim, final_state_shape}, in_fortran(dtype, stream));
}

PLAIT_RL_DEFINE(predict,
                (const char* name, const void* state, size_t state_dim, const int64_t* state_shape,
                 void* action, size_t action_dim, const int64_t* action_shape,
                 plait_datatype_t dtype, void* stream),
                predict<Shaped>(agents, name, {state, state_dim, state_shape},
                                {action, action_dim, action_shape}, false, in_c(dtype, stream)))

PLAIT_RL_DEFINE(predict_F,
                (const char* name, const void* state, size_t state_dim, const int64_t* state_shape,
                 void* action, size_t action_dim, const int64_t* action_shape,
                 plait_datatype_t dtype, void* stream),
                predict<Shaped>(agents, name, {state, state_dim, state_shape},
                                {action, action_dim, action_shape}, false,
                                in_fortran(dtype, stream)))

PLAIT_RL_DEFINE(predict_explore,
                (const char* name, const void* state, size_t state_dim, const int64_t* state_shape,
                 void* action, size_t action_dim, const int64_t* action_shape,
                 plait_datatype_t dtype, void* stream),
                predict<Shaped>(agents, name, {state, state_dim, state_shape},
                                {action, action_dim, action_shape}, true, in_c(dtype, stream)))

PLAIT_RL_DEFINE(predict_explore_F,
                (const char* name, const void* state, size_t state_dim, const int64_t* state_shape,
                 void* action, size_t action_dim, const int64_t* action_shape,
                 plait_datatype_t dtype, void* stream),
                predict<Shaped>(agents, name, {state, state_dim, state_shape},
                                {action, action_dim, action_shape}, true,
                                in_fortran(dtype, stream)))

PLAIT_RL_DEFINE(evaluate,
                (const char* name, const void* state, size_t state_dim, const int64_t* state_shape,
                 const void* action, size_t action_dim, const int64_t* action_shape, void* reward,
                 size_t reward_dim, const int64_t* reward_shape, plait_datatype_t dtype,
                 void* stream),
                evaluate<Shaped>(agents, name, {state, state_dim, state_shape},
                                 {action, action_dim, action_shape},
                                 {reward, reward_dim, reward_shape}, in_c(dtype, stream)))

PLAIT_RL_DEFINE(evaluate_F,
                (const char* name, const void* state, size_t state_dim, const int64_t* state_shape,
                 const void* action, size_t action_dim, const int64_t* action_shape, void* reward,
                 size_t reward_dim, const int64_t* reward_shape, plait_datatype_t dtype,
                 void* stream),
                evaluate<Shaped>(agents, name, {state, state_dim, state_shape},
                                 {action, action_dim, action_shape},
                                 {reward, reward_dim, reward_shape}, in_fortran(dtype, stream)))

PLAIT_RL_DEFINE(store, (const char* name, const plait_rl_step_t* step, const plait_call_t* call),
                store(agents, name, step, call))

PLAIT_RL_DEFINE(predict_tensors,
                (const char* name, plait_tensor_t state, plait_tensor_t action, bool explore,
                 const plait_call_t* call),
                predict(agents, name, state, action, explore, general(call)))

PLAIT_RL_DEFINE(evaluate_tensors,
                (const char* name, plait_tensor_t state, plait_tensor_t action,
                 plait_tensor_t value, const plait_call_t* call),
                evaluate(agents, name, state, action, value, general(call)))
