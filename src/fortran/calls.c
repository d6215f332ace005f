/* The procedures of calls.f90. An absent optional argument is NULL. */
#include <stdio.h>
#include <stdlib.h>

#include "fortran/descriptors.h"

extern plait_work_t plait_fortran_no_work;

/* type(plait_options) */
typedef struct {
  double timeout, factor, max_error, rel_error;
  bool fast;
} fortran_options;

/* What the arguments of one call point into. */
typedef struct {
  plait_options_t options;
  plait_compression_t compression;
  plait_fortran_layout in, out;
} storage;

static const plait_options_t* options_of(const fortran_options* given, plait_work_t* work,
                                         storage* kept) {
  if (work == &plait_fortran_no_work) work = nullptr;
  if (given == nullptr && work == nullptr) return nullptr;
  kept->options = plait_options();
  kept->options.work = work;
  if (given != nullptr) {
    kept->options.timeout = given->timeout;
    kept->options.factor = given->factor;
    kept->compression = (plait_compression_t){given->max_error, given->rel_error, given->fast, 0};
    if (given->max_error != 0 || given->rel_error != 0) {
      kept->options.compression = &kept->compression;
    }
  }
  return &kept->options;
}

/* Leaves `*counts` as it is if none are given. Otherwise the caller frees it. */
static plait_result_t read_counts(plait_comm_t comm, const CFI_cdesc_t* given, int64_t** counts) {
  if (given == nullptr) return PLAIT_RESULT_SUCCESS;
  int ranks = 0;
  const plait_result_t result = plait_comm_size(comm, &ranks);
  if (result != PLAIT_RESULT_SUCCESS) return result;
  plait_fortran_layout layout;
  const plait_tensor_t list = plait_tensor_of(given, &layout);
  const bool is_wide = list.dtype == PLAIT_INT64;
  if (list.dim != 1 || list.shape[0] != ranks || !(is_wide || list.dtype == PLAIT_INT32)) {
    char message[128];
    snprintf(message, sizeof message,
             "counts must be an int32 or int64 vector with one entry for each of the %d ranks",
             ranks);
    return plait_set_last_error(PLAIT_RESULT_INVALID_USAGE, message);
  }
  *counts = malloc((size_t)ranks * sizeof **counts);
  if (*counts == nullptr) return plait_set_last_error(PLAIT_RESULT_SYSTEM_ERROR, "out of memory");
  for (int rank = 0; rank < ranks; ++rank) {
    const void* entry = (const char*)list.data + rank * list.strides[0];
    (*counts)[rank] = is_wide ? *(const int64_t*)entry : *(const int32_t*)entry;
  }
  return PLAIT_RESULT_SUCCESS;
}

plait_result_t plait_fortran_barrier(const plait_comm_t* comm, const fortran_options* options,
                                     plait_work_t* work) {
  storage kept;
  return plait_barrier(*comm, options_of(options, work, &kept));
}

plait_result_t plait_fortran_allreduce(const plait_comm_t* comm, const CFI_cdesc_t* in,
                                       const CFI_cdesc_t* out, plait_op_t op,
                                       const fortran_options* options, plait_work_t* work) {
  storage kept;
  return plait_allreduce(*comm, plait_tensor_of(in, &kept.in), plait_tensor_of(out, &kept.out), op,
                         options_of(options, work, &kept));
}

plait_result_t plait_fortran_allreduce_in_place(const plait_comm_t* comm, const CFI_cdesc_t* values,
                                                plait_op_t op, const fortran_options* options,
                                                plait_work_t* work) {
  return plait_fortran_allreduce(comm, values, values, op, options, work);
}

plait_result_t plait_fortran_reduce(const plait_comm_t* comm, const CFI_cdesc_t* in,
                                    const CFI_cdesc_t* out, int root, plait_op_t op,
                                    const fortran_options* options, plait_work_t* work) {
  storage kept;
  return plait_reduce(*comm, plait_tensor_of(in, &kept.in), plait_tensor_of(out, &kept.out), root,
                      op, options_of(options, work, &kept));
}

plait_result_t plait_fortran_broadcast(const plait_comm_t* comm, const CFI_cdesc_t* values,
                                       int root, const fortran_options* options,
                                       plait_work_t* work) {
  storage kept;
  return plait_broadcast(*comm, plait_tensor_of(values, &kept.in), root,
                         options_of(options, work, &kept));
}

plait_result_t plait_fortran_allgather(const plait_comm_t* comm, const CFI_cdesc_t* in,
                                       const CFI_cdesc_t* out, const CFI_cdesc_t* given_counts,
                                       const fortran_options* options, plait_work_t* work) {
  storage kept;
  int64_t* counts = nullptr;
  plait_result_t result = read_counts(*comm, given_counts, &counts);
  if (result != PLAIT_RESULT_SUCCESS) return result;
  result = plait_allgather(*comm, plait_tensor_of(in, &kept.in),
                           plait_by_counts(plait_tensor_of(out, &kept.out), counts),
                           options_of(options, work, &kept));
  free(counts);
  return result;
}

/* Only the root's counts are read. */
static plait_result_t read_root_counts(plait_comm_t comm, int root, const CFI_cdesc_t* given,
                                       int64_t** counts) {
  int rank = 0;
  const plait_result_t result = plait_comm_rank(comm, &rank);
  return result != PLAIT_RESULT_SUCCESS || rank != root ? result : read_counts(comm, given, counts);
}

plait_result_t plait_fortran_gather(const plait_comm_t* comm, const CFI_cdesc_t* in,
                                    const CFI_cdesc_t* out, int root,
                                    const CFI_cdesc_t* given_counts, const fortran_options* options,
                                    plait_work_t* work) {
  storage kept;
  int64_t* counts = nullptr;
  plait_result_t result = read_root_counts(*comm, root, given_counts, &counts);
  if (result != PLAIT_RESULT_SUCCESS) return result;
  result = plait_gather(*comm, plait_tensor_of(in, &kept.in),
                        plait_by_counts(plait_tensor_of(out, &kept.out), counts), root,
                        options_of(options, work, &kept));
  free(counts);
  return result;
}

plait_result_t plait_fortran_scatter(const plait_comm_t* comm, const CFI_cdesc_t* in,
                                     const CFI_cdesc_t* out, int root,
                                     const CFI_cdesc_t* given_counts,
                                     const fortran_options* options, plait_work_t* work) {
  storage kept;
  int64_t* counts = nullptr;
  plait_result_t result = read_root_counts(*comm, root, given_counts, &counts);
  if (result != PLAIT_RESULT_SUCCESS) return result;
  result = plait_scatter(*comm, plait_by_counts(plait_tensor_of(in, &kept.in), counts),
                         plait_tensor_of(out, &kept.out), root, options_of(options, work, &kept));
  free(counts);
  return result;
}

plait_result_t plait_fortran_reduce_scatter(const plait_comm_t* comm, const CFI_cdesc_t* in,
                                            const CFI_cdesc_t* out, plait_op_t op,
                                            const CFI_cdesc_t* given_counts,
                                            const fortran_options* options, plait_work_t* work) {
  storage kept;
  int64_t* counts = nullptr;
  plait_result_t result = read_counts(*comm, given_counts, &counts);
  if (result != PLAIT_RESULT_SUCCESS) return result;
  result =
      plait_reduce_scatter(*comm, plait_by_counts(plait_tensor_of(in, &kept.in), counts),
                           plait_tensor_of(out, &kept.out), op, options_of(options, work, &kept));
  free(counts);
  return result;
}

plait_result_t plait_fortran_alltoall(const plait_comm_t* comm, const CFI_cdesc_t* in,
                                      const CFI_cdesc_t* out, const CFI_cdesc_t* given_in_counts,
                                      const CFI_cdesc_t* given_out_counts,
                                      const fortran_options* options, plait_work_t* work) {
  storage kept;
  int64_t* in_counts = nullptr;
  int64_t* out_counts = nullptr;
  plait_result_t result = read_counts(*comm, given_in_counts, &in_counts);
  if (result == PLAIT_RESULT_SUCCESS) result = read_counts(*comm, given_out_counts, &out_counts);
  if (result == PLAIT_RESULT_SUCCESS) {
    result = plait_alltoall(*comm, plait_by_counts(plait_tensor_of(in, &kept.in), in_counts),
                            plait_by_counts(plait_tensor_of(out, &kept.out), out_counts),
                            options_of(options, work, &kept));
  }
  free(in_counts);
  free(out_counts);
  return result;
}

plait_result_t plait_fortran_send(const plait_comm_t* comm, const CFI_cdesc_t* values,
                                  int destination, const int* tag, const fortran_options* options,
                                  plait_work_t* work) {
  storage kept;
  return plait_send(*comm, plait_tensor_of(values, &kept.in), destination,
                    tag == nullptr ? 0 : *tag, options_of(options, work, &kept));
}

plait_result_t plait_fortran_recv(const plait_comm_t* comm, const CFI_cdesc_t* values, int source,
                                  const int* tag, int* sender, const fortran_options* options,
                                  plait_work_t* work) {
  storage kept;
  return plait_recv(*comm, plait_tensor_of(values, &kept.out), source, tag == nullptr ? 0 : *tag,
                    sender, options_of(options, work, &kept));
}
