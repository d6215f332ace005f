/* Times the RL calls of any library that has Plait's signatures. plait/bench/rl/contenders.py
 * mirrors the structure. Each loop stops at the first call that fails, and returns its result. */

#include "clock.h"
#include "plait.h"

/* Transitions, which the calls go round. */
typedef struct {
  const char* name;
  float* states; /* One row more than the others. */
  float* actions;
  float* rewards;
  const bool* ends;
  float* chosen; /* The last action that was predicted. */
  int64_t state_size;
  int64_t action_size;
  int64_t rows;
  int64_t next;
} calls_t;

typedef void function_t(void);
typedef plait_result_t make_call_t(function_t* function, calls_t* calls, float* state);

static plait_result_t train_step(function_t* function, calls_t* calls, float* /*state*/) {
  float policy_loss = 0;
  float value_loss = 0;
  return ((typeof(plait_rl_off_policy_train_step)*)function)(calls->name, &policy_loss, &value_loss,
                                                             nullptr);
}

static plait_result_t predict(function_t* function, calls_t* calls, float* state) {
  int64_t state_shape[] = {1, calls->state_size};
  int64_t action_shape[] = {1, calls->action_size};
  return ((typeof(plait_rl_off_policy_predict)*)function)(
      calls->name, state, 2, state_shape, calls->chosen, 2, action_shape, PLAIT_FLOAT, nullptr);
}

static plait_result_t update_replay_buffer(function_t* function, calls_t* calls, float* state) {
  const int64_t i = calls->next;
  return ((typeof(plait_rl_off_policy_update_replay_buffer)*)function)(
      calls->name, state, state + calls->state_size, 1, &calls->state_size,
      calls->actions + i * calls->action_size, 1, &calls->action_size, calls->rewards + i,
      calls->ends[i], PLAIT_FLOAT, nullptr);
}

static plait_result_t update_rollout_buffer(function_t* function, calls_t* calls, float* state) {
  const int64_t i = calls->next;
  return ((typeof(plait_rl_on_policy_update_rollout_buffer)*)function)(
      calls->name, state, 1, &calls->state_size, calls->actions + i * calls->action_size, 1,
      &calls->action_size, calls->rewards + i, calls->ends[i], PLAIT_FLOAT, nullptr);
}

enum { of_train_step, of_predict, of_update_replay_buffer, of_update_rollout_buffer };

/* `kind` is one of those. */
plait_result_t time_rl_calls(int kind, function_t* function, calls_t* calls, int64_t count,
                             int64_t* nanoseconds) {
  static make_call_t* const makers[] = {
      [of_train_step] = train_step,
      [of_predict] = predict,
      [of_update_replay_buffer] = update_replay_buffer,
      [of_update_rollout_buffer] = update_rollout_buffer,
  };
  const int64_t start = now();
  for (int64_t i = 0; i < count; ++i) {
    float* state = calls->states + calls->next * calls->state_size;
    const plait_result_t result = makers[kind](function, calls, state);
    if (result != PLAIT_RESULT_SUCCESS) return result;
    if (++calls->next == calls->rows) calls->next = 0;
  }
  *nanoseconds = now() - start;
  return PLAIT_RESULT_SUCCESS;
}
