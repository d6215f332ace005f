// The life of an agent: creation, training, state and files.
#include "capi/learn/agents.hpp"

#include <exception>
#include <string>
#include <utility>

#include "capi/handles.hpp"

constinit plait::capi::Agents plait::capi::off_policy_agents("off-policy agent");
constinit plait::capi::Agents plait::capi::on_policy_agents("on-policy agent");

using plait::Communicator;
using plait::capi::Agents;
using plait::capi::call_of;
using plait::capi::RealResult;
using plait::capi::reported;
using plait::capi::required;
using plait::capi::text;
using plait::capi::view_of;
using plait::learn::Agent;
using plait::learn::ReadSource;

namespace {

void create(Agents& agents, const char* name, const char* config_fname,
            std::optional<Communicator> group, int model_device, int rb_device) {
  const auto make = [&](const ReadSource& config, plait::learn::Placement placement) {
    const ReadSource checked = [&] {
      plait::capi::check_device(rb_device);
      return config();
    };
    Agent agent(checked, std::move(placement));
    // The ranks have agreed on the configuration, so all of them refuse it or none.
    if (agent.is_on_policy() != (&agents == &plait::capi::on_policy_agents)) {
      plait::learn::refuse(std::string(config_fname) +
                           (agent.is_on_policy()
                                ? " describes PPO; use the functions plait_rl_on_policy_*"
                                : " describes DDPG, TD3 or SAC; use the functions "
                                  "plait_rl_off_policy_*"));
    }
    return agent;
  };
  agents.create(name, config_fname, std::move(group), model_device, make);
}

/// The other ranks are waiting for this one, so it takes part before it looks at `place`.
template <class T>
plait_result_t ask_all(Agents& agents, const char* name, T (Agent::*question)(), T* place,
                       const char* place_name) {
  return agents.use(name, [&](Agent& agent) {
    const T answer = (agent.*question)();
    required(place, place_name) = answer;
  });
}

plait_result_t train(Agents& agents, const char* name, const plait_tensor_t& p_loss,
                     const plait_tensor_t& q_loss, const plait::learn::Call& call) {
  return agents.use(name, [&](Agent& agent) {
    const auto [policy, value] = [&] {
      try {
        return std::pair{RealResult(p_loss, "p_loss_val"), RealResult(q_loss, "q_loss_val")};
      } catch (const std::exception&) {
        agent.refuse_train_step(std::current_exception());
      }
    }();
    const plait::learn::Losses losses = agent.train_step(call);
    policy.store(losses.policy);
    value.store(losses.value);
  });
}

plait_result_t log_value(Agents& agents, const char* name, const char* metric_name, int64_t step,
                         double value) {
  return agents.use(
      name, [&](Agent& agent) { agent.log(text(metric_name, "metric_name"), step, value); });
}

}  // namespace

PLAIT_RL_DEFINE(create_system,
                (const char* name, const char* config_fname, int model_device, int rb_device),
                reported([&] {
                  create(agents, name, config_fname, std::nullopt, model_device, rb_device);
                }))

PLAIT_RL_DEFINE(create_distributed_system_F,
                (const char* name, const char* config_fname, int mpi_handle, int model_device,
                 int rb_device),
                reported([&] {
                  create(agents, name, config_fname, Communicator::from_mpi_handle(mpi_handle),
                         model_device, rb_device);
                }))

PLAIT_RL_DEFINE(create_system_on_comm,
                (const char* name, const char* config_fname, plait_comm_t comm, int model_device,
                 int rb_device),
                reported([&] {
                  create(agents, name, config_fname, plait::capi::group_of(comm), model_device,
                         rb_device);
                }))

PLAIT_RL_DEFINE(destroy_system, (const char* name), reported([&] { agents.destroy(name); }))

plait_result_t plait_rl_on_policy_reset_rollout_buffer(const char* name) {
  return plait::capi::on_policy_agents.use(name, [](Agent& agent) { agent.reset_rollout(); });
}

PLAIT_RL_DEFINE(end_episodes, (const char* name),
                agents.use(name, [](Agent& agent) { agent.end_episodes(); }))
PLAIT_RL_DEFINE(is_ready, (const char* name, bool* ready),
                ask_all(agents, name, &Agent::is_ready, ready, "ready"))

PLAIT_RL_DEFINE(steps_per_epoch, (const char* name, int64_t* steps),
                ask_all(agents, name, &Agent::steps_per_epoch, steps, "steps"))

PLAIT_RL_DEFINE(train_step, (const char* name, float* p_loss_val, float* q_loss_val, void* stream),
                train(agents, name, plait_tensor(p_loss_val, PLAIT_FLOAT, 1),
                      plait_tensor(q_loss_val, PLAIT_FLOAT, 1), {.cuda_stream = stream}))

PLAIT_RL_DEFINE(train_step_tensors,
                (const char* name, plait_tensor_t p_loss, plait_tensor_t q_loss,
                 const plait_call_t* call),
                train(agents, name, p_loss, q_loss, call_of(call)))

PLAIT_RL_DEFINE(get_steps, (const char* name, int64_t* step_train),
                agents.use(name, [&](Agent& agent) {
                  required(step_train, "step_train") = agent.train_steps();
                }))

PLAIT_RL_DEFINE(weights_count, (const char* name, int64_t* count),
                agents.use(name, [&](Agent& agent) {
                  required(count, "count") = std::ssize(agent.weights());
                }))

PLAIT_RL_DEFINE(weights_info, (const char* name, int64_t index, plait_weights_info_t* info),
                agents.use(name, [&](Agent& agent) {
                  required(info, "info") = plait::capi::weights_info(agent.weights(), index);
                }))

PLAIT_RL_DEFINE(read_weights,
                (const char* name, const char* weights_name, plait_tensor_t values,
                 const plait_call_t* call),
                agents.use(name, [&](Agent& agent) {
                  agent.read_weights(text(weights_name, "weights_name"), view_of(values, "values"),
                                     call_of(call));
                }))

PLAIT_RL_DEFINE(write_weights,
                (const char* name, const char* weights_name, plait_tensor_t values,
                 const plait_call_t* call),
                agents.use(name, [&](Agent& agent) {
                  const std::pair named{std::string(text(weights_name, "weights_name")),
                                        view_of(values, "values")};
                  agent.write_weights({&named, 1}, call_of(call));
                }))

PLAIT_RL_DEFINE(save_checkpoint, (const char* name, const char* checkpoint_dir),
                agents.use(name, [&](Agent& agent) {
                  agent.save_checkpoint(text(checkpoint_dir, "checkpoint_dir"));
                }))

PLAIT_RL_DEFINE(load_checkpoint, (const char* name, const char* checkpoint_dir),
                agents.use(name, [&](Agent& agent) {
                  agent.load_checkpoint(text(checkpoint_dir, "checkpoint_dir"));
                }))

PLAIT_RL_DEFINE(load_model, (const char* name, const char* checkpoint_dir),
                agents.use(name, [&](Agent& agent) {
                  agent.load_model(text(checkpoint_dir, "checkpoint_dir"));
                }))

PLAIT_RL_DEFINE(wandb_log_int, (const char* name, const char* metric_name, int64_t step, int value),
                log_value(agents, name, metric_name, step, value))

PLAIT_RL_DEFINE(wandb_log_float,
                (const char* name, const char* metric_name, int64_t step, float value),
                log_value(agents, name, metric_name, step, value))

PLAIT_RL_DEFINE(wandb_log_double,
                (const char* name, const char* metric_name, int64_t step, double value),
                log_value(agents, name, metric_name, step, value))
