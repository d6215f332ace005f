/* Reinforcement learning on the caller's own arrays. Link libplait_torch.
 *
 * There are two families of functions, each with names of its own for its agents:
 * plait_rl_off_policy_* for DDPG, TD3 and SAC, and plait_rl_on_policy_* for PPO. What plait_learn.h
 * says of names, threads, messages, streams and _F twins holds here too. `dtype` is PLAIT_FLOAT or
 * PLAIT_DOUBLE, and is the type of every array of the call and of `*reward`. */
#ifndef PLAIT_RL_H
#define PLAIT_RL_H

#include "plait_learn.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Declares plait_rl_off_policy_FUNCTION and plait_rl_on_policy_FUNCTION. */
#define PLAIT_RL_BOTH(function, ...)                          \
  plait_result_t plait_rl_off_policy_##function(__VA_ARGS__); \
  plait_result_t plait_rl_on_policy_##function(__VA_ARGS__)

/* Creating a name again replaces its agent. The buffer lies on the host, whatever `rb_device`. */

PLAIT_RL_BOTH(create_system, const char* name, const char* config_fname, int model_device,
              int rb_device);

/* Collective. See also create_distributed_system, below. */
PLAIT_RL_BOTH(create_distributed_system_F, const char* name, const char* config_fname,
              int mpi_handle, int model_device, int rb_device);

/* The same on a group of Plait's, which the caller may go on using, or destroy. */
PLAIT_RL_BOTH(create_system_on_comm, const char* name, const char* config_fname, plait_comm_t comm,
              int model_device, int rb_device);

/* Not a collective. */
PLAIT_RL_BOTH(destroy_system, const char* name);

/* Storing a step. The first call fixes the shapes, and one that fails stores nothing. The arrays of
 * a _multi call have a first axis for the environments, and its `final_state` holds 0 or 1. */

plait_result_t plait_rl_off_policy_update_replay_buffer(const char* name, const void* state_old,
                                                        const void* state_new, size_t state_dim,
                                                        const int64_t* state_shape,
                                                        const void* action_old, size_t action_dim,
                                                        const int64_t* action_shape,
                                                        const void* reward, bool final_state,
                                                        plait_datatype_t dtype, void* stream);
plait_result_t plait_rl_off_policy_update_replay_buffer_F(const char* name, const void* state_old,
                                                          const void* state_new, size_t state_dim,
                                                          const int64_t* state_shape,
                                                          const void* action_old, size_t action_dim,
                                                          const int64_t* action_shape,
                                                          const void* reward, bool final_state,
                                                          plait_datatype_t dtype, void* stream);
plait_result_t plait_rl_off_policy_update_replay_buffer_multi(
    const char* name, const void* state_old, const void* state_new, size_t state_dim,
    const int64_t* state_shape, const void* action_old, size_t action_dim,
    const int64_t* action_shape, const void* reward, size_t reward_dim, const int64_t* reward_shape,
    const void* final_state, size_t final_state_dim, const int64_t* final_state_shape,
    plait_datatype_t dtype, void* stream);
plait_result_t plait_rl_off_policy_update_replay_buffer_multi_F(
    const char* name, const void* state_old, const void* state_new, size_t state_dim,
    const int64_t* state_shape, const void* action_old, size_t action_dim,
    const int64_t* action_shape, const void* reward, size_t reward_dim, const int64_t* reward_shape,
    const void* final_state, size_t final_state_dim, const int64_t* final_state_shape,
    plait_datatype_t dtype, void* stream);

plait_result_t plait_rl_on_policy_update_rollout_buffer(
    const char* name, const void* state, size_t state_dim, const int64_t* state_shape,
    const void* action, size_t action_dim, const int64_t* action_shape, const void* reward,
    bool final_state, plait_datatype_t dtype, void* stream);
plait_result_t plait_rl_on_policy_update_rollout_buffer_F(
    const char* name, const void* state, size_t state_dim, const int64_t* state_shape,
    const void* action, size_t action_dim, const int64_t* action_shape, const void* reward,
    bool final_state, plait_datatype_t dtype, void* stream);
plait_result_t plait_rl_on_policy_update_rollout_buffer_multi(
    const char* name, const void* state, size_t state_dim, const int64_t* state_shape,
    const void* action, size_t action_dim, const int64_t* action_shape, const void* reward,
    size_t reward_dim, const int64_t* reward_shape, const void* final_state, size_t final_state_dim,
    const int64_t* final_state_shape, plait_datatype_t dtype, void* stream);
plait_result_t plait_rl_on_policy_update_rollout_buffer_multi_F(
    const char* name, const void* state, size_t state_dim, const int64_t* state_shape,
    const void* action, size_t action_dim, const int64_t* action_shape, const void* reward,
    size_t reward_dim, const int64_t* reward_shape, const void* final_state, size_t final_state_dim,
    const int64_t* final_state_shape, plait_datatype_t dtype, void* stream);

plait_result_t plait_rl_on_policy_reset_rollout_buffer(const char* name);

/* Before environments are restarted: their running episodes count as truncated. */
PLAIT_RL_BOTH(end_episodes, const char* name);

/* Training. These are collective, and give every rank the same answer. */

/* Whether every rank has stored enough. C++ may pass a reference instead. */
PLAIT_RL_BOTH(is_ready, const char* name, bool* ready);

/* The steps that use each transition of a rollout once. Off policy it is 1. */
PLAIT_RL_BOTH(steps_per_epoch, const char* name, int64_t* steps);

PLAIT_RL_BOTH(train_step, const char* name, float* p_loss_val, float* q_loss_val, void* stream);

/* `state` is one state or a batch. A result needs only the right number of elements. */

PLAIT_RL_BOTH(predict, const char* name, const void* state, size_t state_dim,
              const int64_t* state_shape, void* action, size_t action_dim,
              const int64_t* action_shape, plait_datatype_t dtype, void* stream);
PLAIT_RL_BOTH(predict_F, const char* name, const void* state, size_t state_dim,
              const int64_t* state_shape, void* action, size_t action_dim,
              const int64_t* action_shape, plait_datatype_t dtype, void* stream);
PLAIT_RL_BOTH(predict_explore, const char* name, const void* state, size_t state_dim,
              const int64_t* state_shape, void* action, size_t action_dim,
              const int64_t* action_shape, plait_datatype_t dtype, void* stream);
PLAIT_RL_BOTH(predict_explore_F, const char* name, const void* state, size_t state_dim,
              const int64_t* state_shape, void* action, size_t action_dim,
              const int64_t* action_shape, plait_datatype_t dtype, void* stream);

/* `reward` gets the first critic's Q, or PPO's V, for which `action` is ignored. */
PLAIT_RL_BOTH(evaluate, const char* name, const void* state, size_t state_dim,
              const int64_t* state_shape, const void* action, size_t action_dim,
              const int64_t* action_shape, void* reward, size_t reward_dim,
              const int64_t* reward_shape, plait_datatype_t dtype, void* stream);
PLAIT_RL_BOTH(evaluate_F, const char* name, const void* state, size_t state_dim,
              const int64_t* state_shape, const void* action, size_t action_dim,
              const int64_t* action_shape, void* reward, size_t reward_dim,
              const int64_t* reward_shape, plait_datatype_t dtype, void* stream);

/* The general forms, for any strides and mixed types, such as integers for discrete actions. */

/* Of the last three tensors, any that is left all zero is absent. */
typedef struct plait_rl_step_t {
  bool many; /* Every tensor has a first axis for the environments. */
  plait_tensor_t state;
  plait_tensor_t action;
  plait_tensor_t reward;
  plait_tensor_t next_state; /* From before any reset. PPO needs it only with a truncation. */
  plait_tensor_t terminated; /* 0 or 1: nothing more can be earned. */
  plait_tensor_t truncated;  /* 0 or 1: the episode ends, but could have gone on. */
} plait_rl_step_t;

PLAIT_RL_BOTH(store, const char* name, const plait_rl_step_t* step, const plait_call_t* call);
PLAIT_RL_BOTH(train_step_tensors, const char* name, plait_tensor_t p_loss, plait_tensor_t q_loss,
              const plait_call_t* call);
PLAIT_RL_BOTH(predict_tensors, const char* name, plait_tensor_t state, plait_tensor_t action,
              bool explore, const plait_call_t* call);
PLAIT_RL_BOTH(evaluate_tensors, const char* name, plait_tensor_t state, plait_tensor_t action,
              plait_tensor_t value, const plait_call_t* call);

/* An agent's state, with names such as "policy/fc0.weight". Each rank must write the same. */

PLAIT_RL_BOTH(get_steps, const char* name, int64_t* step_train);
PLAIT_RL_BOTH(weights_count, const char* name, int64_t* count);
PLAIT_RL_BOTH(weights_info, const char* name, int64_t index, plait_weights_info_t* info);
PLAIT_RL_BOTH(read_weights, const char* name, const char* weights_name, plait_tensor_t values,
              const plait_call_t* call);
PLAIT_RL_BOTH(write_weights, const char* name, const char* weights_name, plait_tensor_t values,
              const plait_call_t* call);

/* Files. None of these is collective. load_model takes only the networks from a checkpoint. */

PLAIT_RL_BOTH(save_checkpoint, const char* name, const char* checkpoint_dir);
PLAIT_RL_BOTH(load_checkpoint, const char* name, const char* checkpoint_dir);
PLAIT_RL_BOTH(load_model, const char* name, const char* checkpoint_dir);

PLAIT_RL_BOTH(wandb_log_int, const char* name, const char* metric_name, int64_t step, int value);
PLAIT_RL_BOTH(wandb_log_float, const char* name, const char* metric_name, int64_t step,
              float value);
PLAIT_RL_BOTH(wandb_log_double, const char* name, const char* metric_name, int64_t step,
              double value);

#undef PLAIT_RL_BOTH

#ifdef __cplusplus
}

extern "C++" {
inline plait_result_t plait_rl_off_policy_is_ready(const char* name, bool& ready) {
  return plait_rl_off_policy_is_ready(name, &ready);
}
inline plait_result_t plait_rl_on_policy_is_ready(const char* name, bool& ready) {
  return plait_rl_on_policy_is_ready(name, &ready);
}
}
#endif

#endif

/* Present with mpi.h. They are inline, so the library never depends on an MPI. */
#if defined(MPI_VERSION) && !defined(PLAIT_RL_MPI_H)
#define PLAIT_RL_MPI_H
static inline plait_result_t plait_rl_off_policy_create_distributed_system(const char* name,
                                                                           const char* config_fname,
                                                                           MPI_Comm mpi_comm,
                                                                           int model_device,
                                                                           int rb_device) {
  return plait_rl_off_policy_create_distributed_system_F(
      name, config_fname, (int)MPI_Comm_c2f(mpi_comm), model_device, rb_device);
}
static inline plait_result_t plait_rl_on_policy_create_distributed_system(const char* name,
                                                                          const char* config_fname,
                                                                          MPI_Comm mpi_comm,
                                                                          int model_device,
                                                                          int rb_device) {
  return plait_rl_on_policy_create_distributed_system_F(
      name, config_fname, (int)MPI_Comm_c2f(mpi_comm), model_device, rb_device);
}
#endif
