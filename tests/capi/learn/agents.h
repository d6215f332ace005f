/* Small agents for the tests of reinforcement learning, with states of 3 values and actions of 2.
 */
#ifndef PLAIT_TESTS_CAPI_LEARN_AGENTS_H
#define PLAIT_TESTS_CAPI_LEARN_AGENTS_H

#include "fixture.h"

#define DDPG                                                                             \
  "algorithm: {type: ddpg, parameters: {batch_size: 8, gamma: 0.5, rho: 0.9}}\n"         \
  "actor: {type: space_noise, parameters: {a_low: -9, a_high: 9, sigma_explore: 0.5}}\n" \
  "replay_buffer: {type: uniform, parameters: {max_size: 64, min_size: 4}}\n"            \
  "policy_model: {type: mlp, parameters: {layer_sizes: [3, 2]}}\n"                       \
  "critic_model: {type: criticmlp, parameters: {layer_sizes: [5, 1]}}\n"                 \
  "optimizer: {type: sgd}\n"
#define PPO_WITH(actor)                                                                      \
  "algorithm: {type: ppo, parameters:\n"                                                     \
  "  {batch_size: 2, gamma: 0.5, gae_lambda: 0.9, target_kl_divergence: 0}}\n"               \
  "actor: " actor                                                                            \
  "\n"                                                                                       \
  "rollout_buffer: {type: gae_lambda, parameters: {size: 4}}\n"                              \
  "actor_critic_model: {type: actorcriticmlp, parameters:\n"                                 \
  "  {encoder_layer_sizes: [3, 4], actor_layer_sizes: [4, 2], value_layer_sizes: [4, 1]}}\n" \
  "optimizer: {type: sgd}\n"
#define PPO PPO_WITH("{type: gaussian_ac, parameters: {a_low: -9, a_high: 9}}")

#define OFF(function) plait_rl_off_policy_##function
#define ON(function) plait_rl_on_policy_##function

/* One environment goes from one sample of the fixture's inputs to the next. */
static inline plait_result_t replay(const char* name, int step, double reward, bool ends) {
  return OFF(update_replay_buffer)(name, inputs[step % SAMPLES], inputs[(step + 1) % SAMPLES], 1,
                                   SHAPE(IN), labels[step % SAMPLES], 1, SHAPE(OUT), &reward, ends,
                                   PLAIT_DOUBLE, nullptr);
}

static inline plait_result_t roll(const char* name, int step, float reward, bool ends) {
  return ON(update_rollout_buffer)(name, inputs32[step % SAMPLES], 1, SHAPE(IN),
                                   labels32[step % SAMPLES], 1, SHAPE(OUT), &reward, ends,
                                   PLAIT_FLOAT, nullptr);
}

#endif
