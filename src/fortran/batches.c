/* The procedures of batches.f90. An absent optional argument is NULL. */
#include "fortran/descriptors.h"

static plait_tensor_list_t optional_list(const plait_tensor_list_t* list) {
  return list == nullptr ? nullptr : *list;
}

plait_result_t plait_fortran_tensor_list_add(const plait_tensor_list_t* list,
                                             const CFI_cdesc_t* data) {
  plait_fortran_layout layout;
  return plait_tensor_list_add(*list, plait_tensor_of(data, &layout));
}

plait_result_t plait_fortran_train(const CFI_cdesc_t* name, const CFI_cdesc_t* input,
                                   const CFI_cdesc_t* label, const CFI_cdesc_t* loss,
                                   const int64_t* stream) {
  plait_fortran_text text;
  plait_fortran_layout layouts[3];
  const plait_call_t call = plait_call_of(stream);
  return plait_train_tensors(plait_text_of(name, &text), plait_tensor_of(input, &layouts[0]),
                             plait_tensor_of(label, &layouts[1]),
                             plait_tensor_of(loss, &layouts[2]), &call);
}

plait_result_t plait_fortran_validate(const CFI_cdesc_t* name, const CFI_cdesc_t* input,
                                      const CFI_cdesc_t* label, const CFI_cdesc_t* loss,
                                      const int64_t* stream) {
  plait_fortran_text text;
  plait_fortran_layout layouts[3];
  const plait_call_t call = plait_call_of(stream);
  return plait_validate_tensors(plait_text_of(name, &text), plait_tensor_of(input, &layouts[0]),
                                plait_tensor_of(label, &layouts[1]),
                                plait_tensor_of(loss, &layouts[2]), &call);
}

plait_result_t plait_fortran_inference(const CFI_cdesc_t* name, const CFI_cdesc_t* input,
                                       const CFI_cdesc_t* output, const int64_t* stream) {
  plait_fortran_text text;
  plait_fortran_layout layouts[2];
  const plait_call_t call = plait_call_of(stream);
  return plait_inference_tensors(plait_text_of(name, &text), plait_tensor_of(input, &layouts[0]),
                                 plait_tensor_of(output, &layouts[1]), &call);
}

plait_result_t plait_fortran_input_gradients(const CFI_cdesc_t* name, const CFI_cdesc_t* input,
                                             const CFI_cdesc_t* gradient,
                                             const CFI_cdesc_t* weights, const int64_t* stream) {
  plait_fortran_text text;
  plait_fortran_layout layouts[3];
  plait_tensor_t factors;
  if (weights != nullptr) factors = plait_tensor_of(weights, &layouts[2]);
  const plait_call_t call = plait_call_of(stream);
  return plait_input_gradients_tensors(
      plait_text_of(name, &text), plait_tensor_of(input, &layouts[0]),
      plait_tensor_of(gradient, &layouts[1]), weights == nullptr ? nullptr : &factors, &call);
}

plait_result_t plait_fortran_train_lists(const CFI_cdesc_t* name, const plait_tensor_list_t* inputs,
                                         const plait_tensor_list_t* labels, const CFI_cdesc_t* loss,
                                         const plait_tensor_list_t* extra, const int64_t* stream) {
  plait_fortran_text text;
  plait_fortran_layout layout;
  const plait_call_t call = plait_call_of(stream);
  return plait_train_lists(plait_text_of(name, &text), *inputs, *labels,
                           plait_tensor_of(loss, &layout), optional_list(extra), &call);
}

plait_result_t plait_fortran_validate_lists(
    const CFI_cdesc_t* name, const plait_tensor_list_t* inputs, const plait_tensor_list_t* labels,
    const CFI_cdesc_t* loss, const plait_tensor_list_t* extra, const int64_t* stream) {
  plait_fortran_text text;
  plait_fortran_layout layout;
  const plait_call_t call = plait_call_of(stream);
  return plait_validate_lists(plait_text_of(name, &text), *inputs, *labels,
                              plait_tensor_of(loss, &layout), optional_list(extra), &call);
}

plait_result_t plait_fortran_inference_lists(const CFI_cdesc_t* name,
                                             const plait_tensor_list_t* inputs,
                                             const plait_tensor_list_t* outputs,
                                             const int64_t* stream) {
  plait_fortran_text text;
  const plait_call_t call = plait_call_of(stream);
  return plait_inference_lists(plait_text_of(name, &text), *inputs, *outputs, &call);
}

plait_result_t plait_fortran_input_gradients_lists(const CFI_cdesc_t* name,
                                                   const plait_tensor_list_t* inputs,
                                                   const plait_tensor_list_t* gradients,
                                                   const plait_tensor_list_t* weights,
                                                   const int64_t* stream) {
  plait_fortran_text text;
  const plait_call_t call = plait_call_of(stream);
  return plait_input_gradients_lists(plait_text_of(name, &text), *inputs, *gradients,
                                     optional_list(weights), &call);
}

plait_result_t plait_fortran_read_weights(const CFI_cdesc_t* name, const CFI_cdesc_t* weights_name,
                                          const CFI_cdesc_t* values, const int64_t* stream) {
  plait_fortran_text texts[2];
  plait_fortran_layout layout;
  const plait_call_t call = plait_call_of(stream);
  return plait_read_weights(plait_text_of(name, &texts[0]), plait_text_of(weights_name, &texts[1]),
                            plait_tensor_of(values, &layout), &call);
}

plait_result_t plait_fortran_write_weights(const CFI_cdesc_t* name, const CFI_cdesc_t* weights_name,
                                           const CFI_cdesc_t* values, const int64_t* stream) {
  plait_fortran_text texts[2];
  plait_fortran_layout layout;
  const plait_call_t call = plait_call_of(stream);
  return plait_write_weights(plait_text_of(name, &texts[0]), plait_text_of(weights_name, &texts[1]),
                             plait_tensor_of(values, &layout), &call);
}
