/* Results, tensors and shared memory. Include plait.h. */
#ifndef PLAIT_CORE_H
#define PLAIT_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
/* As in C, an enum may then hold any int, and the library can refuse a wrong one. */
#define PLAIT_ENUM(name) enum name : int
extern "C" {
#else
#define PLAIT_ENUM(name) enum name
#endif

/* clang-format off */
typedef PLAIT_ENUM(plait_result_t) {
  PLAIT_RESULT_SUCCESS = 0,
  PLAIT_RESULT_INVALID_USAGE = 1,  /* A bad argument. Nothing was done. */
  PLAIT_RESULT_NOT_SUPPORTED = 2,  /* Likewise, for a dtype or device that the call cannot take. */
  PLAIT_RESULT_INTERNAL_ERROR = 3,
  PLAIT_RESULT_CUDA_ERROR = 4,     /* These three are reserved: no call returns them. */
  PLAIT_RESULT_MPI_ERROR = 5,
  PLAIT_RESULT_NCCL_ERROR = 6,
  PLAIT_RESULT_MISMATCH = 7,       /* Ranks disagree about a call. */
  PLAIT_RESULT_TIMEOUT = 8,
  PLAIT_RESULT_PEER_LOST = 9,      /* A rank was killed, or left while it was needed. */
  PLAIT_RESULT_INTERRUPTED = 10,
  PLAIT_RESULT_ABORTED = 11,
  PLAIT_RESULT_UNAVAILABLE = 12,   /* A plug-in, engine or device is missing. */
  PLAIT_RESULT_SYSTEM_ERROR = 13,  /* A system call failed, or memory ran out. */
  PLAIT_RESULT_ENGINE_ERROR = 14,  /* What carries data between hosts failed. */
  PLAIT_RESULT_CORRUPT_DATA = 15
} plait_result_t;

typedef PLAIT_ENUM(plait_datatype_t) {
  PLAIT_NO_DTYPE = 0,     /* Refused: the tensor was never filled in. */
  PLAIT_FLOAT = -1,
  PLAIT_DOUBLE = -2,
  PLAIT_INT32 = -3,
  PLAIT_INT64 = -4,
  PLAIT_BOOL = -5,
  PLAIT_INT8 = -6,
  PLAIT_INT16 = -7,
  PLAIT_UINT8 = -8,
  PLAIT_UINT16 = -9,
  PLAIT_UINT32 = -10,
  PLAIT_UINT64 = -11,
  PLAIT_FLOAT16 = -12,
  PLAIT_BFLOAT16 = -13,
  PLAIT_COMPLEX32 = -14,
  PLAIT_COMPLEX64 = -15,  /* float _Complex */
  PLAIT_COMPLEX128 = -16, /* double _Complex */
  PLAIT_FLOAT8_E4M3FN = -17,
  PLAIT_FLOAT8_E4M3FNUZ = -18,
  PLAIT_FLOAT8_E5M2 = -19,
  PLAIT_FLOAT8_E5M2FNUZ = -20,
  PLAIT_OPAQUE = -21      /* Any other type: it can be moved, but not reduced. */
} plait_datatype_t;
/* clang-format on */

/* As a device. 0 and up is a CUDA index. */
#define PLAIT_DEVICE_CPU (-1)

/* The caller's array, with its elements ordered row by row. The functions below make one. A call
 * reads `shape` and `strides` before it returns, also when it goes on in the background. */
typedef struct plait_tensor_t {
  void* data;
  plait_datatype_t dtype;
  uint32_t element_bytes; /* Only for PLAIT_OPAQUE. */
  int64_t count;          /* Only when `shape` is NULL: that many adjacent elements. */
  size_t dim;
  const int64_t* shape;
  const int64_t* strides; /* In bytes, and may be negative. NULL means row-major. */
  bool read_only;         /* Calls refuse it as an output. */
} plait_tensor_t;

static inline plait_tensor_t plait_tensor(void* data, plait_datatype_t dtype, int64_t count) {
  /* NOLINTNEXTLINE(modernize-use-nullptr): this is also C. */
  plait_tensor_t tensor = {data, dtype, 0, count, 0, NULL, NULL, false};
  return tensor;
}

static inline plait_tensor_t plait_const_tensor(const void* data, plait_datatype_t dtype,
                                                int64_t count) {
  plait_tensor_t tensor = plait_tensor((void*)(uintptr_t)data, dtype, count);
  tensor.read_only = true;
  return tensor;
}

static inline plait_tensor_t plait_opaque(void* data, uint32_t element_bytes, int64_t count) {
  plait_tensor_t tensor = plait_tensor(data, PLAIT_OPAQUE, count);
  tensor.element_bytes = element_bytes;
  return tensor;
}

static inline plait_tensor_t plait_strided(void* data, plait_datatype_t dtype, size_t dim,
                                           const int64_t* shape, const int64_t* strides) {
  plait_tensor_t tensor = {data, dtype, 0, 1, dim, shape, strides, false};
  return tensor;
}

const char* plait_version(void);

/* The message of this thread's latest failure, or "". It is valid until the thread's next one. */
const char* plait_last_error(void);

/* For interfaces to other languages: makes `message` the thread's latest, and returns `result`. */
plait_result_t plait_set_last_error(plait_result_t result, const char* message);

/* A wait that has lasted a while calls `interrupted` every 50 ms on the caller's thread, and ends
 * with PLAIT_RESULT_INTERRUPTED once it returns true. NULL removes the hook. */
void plait_set_interrupt_hook(bool (*interrupted)(void));

/* Memory that the other ranks of this host reach without a copy; 64-byte aligned. */
plait_result_t plait_allocate_shared(size_t bytes, void** data);

/* Takes NULL, or what plait_allocate_shared gave. */
plait_result_t plait_free_shared(void* data);

/* Whether the whole range lies in shared memory. */
bool plait_is_shared(const void* data, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
