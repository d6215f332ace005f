/* The procedures of agents.f90.in and transitions.f90. An absent optional argument is NULL. */
#include "fortran/descriptors.h"

#define OF_FAMILY(function) \
  (on_policy ? plait_rl_on_policy_##function : plait_rl_off_policy_##function)

static plait_tensor_t optional_tensor(const CFI_cdesc_t* array, plait_fortran_layout* layout) {
  return array == nullptr ? (plait_tensor_t){} : plait_tensor_of(array, layout);
}

/* Logicals wider than a byte are read as the integers that hold them. */
static plait_tensor_t flags_of(const CFI_cdesc_t* array, plait_fortran_layout* layout) {
  plait_tensor_t flags = optional_tensor(array, layout);
  if (flags.dtype != PLAIT_OPAQUE || array->type == CFI_type_struct) return flags;
  if (flags.element_bytes == sizeof(int32_t)) flags.dtype = PLAIT_INT32;
  if (flags.element_bytes == sizeof(int64_t)) flags.dtype = PLAIT_INT64;
  return flags;
}

plait_result_t plait_fortran_rl_store(bool on_policy, const CFI_cdesc_t* name,
                                      const CFI_cdesc_t* state, const CFI_cdesc_t* action,
                                      const CFI_cdesc_t* reward, const CFI_cdesc_t* next_state,
                                      const CFI_cdesc_t* terminated, const CFI_cdesc_t* truncated,
                                      const int64_t* stream) {
  plait_fortran_text text;
  plait_fortran_layout layouts[6];
  const plait_call_t call = plait_call_of(stream);
  const plait_rl_step_t step = {.many = reward->rank > 0,
                                .state = plait_tensor_of(state, &layouts[0]),
                                .action = plait_tensor_of(action, &layouts[1]),
                                .reward = plait_tensor_of(reward, &layouts[2]),
                                .next_state = optional_tensor(next_state, &layouts[3]),
                                .terminated = flags_of(terminated, &layouts[4]),
                                .truncated = flags_of(truncated, &layouts[5])};
  return OF_FAMILY(store)(plait_text_of(name, &text), &step, &call);
}

plait_result_t plait_fortran_rl_train_step(bool on_policy, const CFI_cdesc_t* name,
                                           const CFI_cdesc_t* p_loss, const CFI_cdesc_t* q_loss,
                                           const int64_t* stream) {
  plait_fortran_text text;
  plait_fortran_layout layouts[2];
  const plait_call_t call = plait_call_of(stream);
  return OF_FAMILY(train_step_tensors)(plait_text_of(name, &text),
                                       plait_tensor_of(p_loss, &layouts[0]),
                                       plait_tensor_of(q_loss, &layouts[1]), &call);
}

plait_result_t plait_fortran_rl_predict(bool on_policy, const CFI_cdesc_t* name,
                                        const CFI_cdesc_t* state, const CFI_cdesc_t* action,
                                        bool explore, const int64_t* stream) {
  plait_fortran_text text;
  plait_fortran_layout layouts[2];
  const plait_call_t call = plait_call_of(stream);
  return OF_FAMILY(predict_tensors)(plait_text_of(name, &text), plait_tensor_of(state, &layouts[0]),
                                    plait_tensor_of(action, &layouts[1]), explore, &call);
}

plait_result_t plait_fortran_rl_evaluate(bool on_policy, const CFI_cdesc_t* name,
                                         const CFI_cdesc_t* state, const CFI_cdesc_t* action,
                                         const CFI_cdesc_t* value, const int64_t* stream) {
  plait_fortran_text text;
  plait_fortran_layout layouts[3];
  const plait_call_t call = plait_call_of(stream);
  return OF_FAMILY(evaluate_tensors)(
      plait_text_of(name, &text), plait_tensor_of(state, &layouts[0]),
      plait_tensor_of(action, &layouts[1]), plait_tensor_of(value, &layouts[2]), &call);
}

plait_result_t plait_fortran_rl_read_weights(bool on_policy, const CFI_cdesc_t* name,
                                             const CFI_cdesc_t* weights_name,
                                             const CFI_cdesc_t* values, const int64_t* stream) {
  plait_fortran_text texts[2];
  plait_fortran_layout layout;
  const plait_call_t call = plait_call_of(stream);
  return OF_FAMILY(read_weights)(plait_text_of(name, &texts[0]),
                                 plait_text_of(weights_name, &texts[1]),
                                 plait_tensor_of(values, &layout), &call);
}

plait_result_t plait_fortran_rl_write_weights(bool on_policy, const CFI_cdesc_t* name,
                                              const CFI_cdesc_t* weights_name,
                                              const CFI_cdesc_t* values, const int64_t* stream) {
  plait_fortran_text texts[2];
  plait_fortran_layout layout;
  const plait_call_t call = plait_call_of(stream);
  return OF_FAMILY(write_weights)(plait_text_of(name, &texts[0]),
                                  plait_text_of(weights_name, &texts[1]),
                                  plait_tensor_of(values, &layout), &call);
}
