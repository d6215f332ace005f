/* Times the C calls of any library that has Plait's signatures. plait/bench/learn/native.py mirrors
 * the structures. */
#include <string.h>

#include "clock.h"
#include "plait.h"

typedef struct {
  void* data;
  size_t dim;
  const int64_t* shape;
} array_t;

/* With lists, only they are passed. */
typedef struct {
  const char* name;
  array_t input;
  array_t other; /* The label, or the output. */
  plait_tensor_list_t inputs;
  plait_tensor_list_t others;
  plait_datatype_t dtype;
  const void* fresh; /* It is copied to the input before each call. */
  size_t fresh_bytes;
  void* loss; /* Null for inference. */
} call_t;

typedef void function_t(void);

static plait_result_t run(function_t* function, const call_t* call) {
  const array_t x = call->input;
  const array_t y = call->other;
  if (call->inputs && call->loss) {
    return ((typeof(plait_train_multiarg)*)function)(call->name, call->inputs, call->others,
                                                     call->loss, nullptr, nullptr);
  }
  if (call->inputs) {
    return ((typeof(plait_inference_multiarg)*)function)(call->name, call->inputs, call->others,
                                                         nullptr);
  }
  if (call->loss) {
    return ((typeof(plait_train)*)function)(call->name, x.data, x.dim, x.shape, y.data, y.dim,
                                            y.shape, call->loss, call->dtype, nullptr);
  }
  return ((typeof(plait_inference)*)function)(call->name, x.data, x.dim, x.shape, y.data, y.dim,
                                              y.shape, call->dtype, nullptr);
}

/* Stops at the first call that fails, and returns its result. */
plait_result_t time_calls(function_t* function, const call_t* call, int64_t count,
                          int64_t* nanoseconds) {
  for (int64_t i = 0; i < count; ++i) {
    memcpy(call->input.data, call->fresh, call->fresh_bytes);
    const int64_t start = now();
    const plait_result_t result = run(function, call);
    nanoseconds[i] = now() - start;
    if (result != PLAIT_RESULT_SUCCESS) return result;
  }
  return PLAIT_RESULT_SUCCESS;
}
