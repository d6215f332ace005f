/* Collectives and messages. Include plait.h.
 *
 * Every rank must make the same collectives in the same order. Any thread may call. After
 * PLAIT_RESULT_INVALID_USAGE or PLAIT_RESULT_NOT_SUPPORTED the group is still usable; any other
 * error fails it on every rank, for good. A timeout is in seconds, and 0 means the default. */
#ifndef PLAIT_COMM_H
#define PLAIT_COMM_H

#include "plait_codec.h"
#include "plait_config.h"
#include "plait_core.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PLAIT_ANY_SOURCE (-1)

/* NOLINTBEGIN(modernize-use-nullptr): this is also C. */

typedef struct plait_comm* plait_comm_t;
typedef struct plait_work* plait_work_t;

/* clang-format off */
typedef PLAIT_ENUM(plait_op_t) {
  PLAIT_SUM,
  PLAIT_AVG,
  PLAIT_PRODUCT,
  PLAIT_MIN,
  PLAIT_MAX,
  PLAIT_BAND,
  PLAIT_BOR,
  PLAIT_BXOR,
  PLAIT_PREMUL_SUM /* Multiplies this rank's values by the `factor` of the options first. */
} plait_op_t;
/* clang-format on */

/* The last argument of a call. NULL means a blocking call with the group's timeout. */
typedef struct plait_options_t {
  size_t size; /* sizeof(plait_options_t), so that later versions can add fields. */
  double timeout;
  double factor;
  plait_work_t* work; /* If set, the call runs in the background, and its handle is stored here. */

  /* If set, an allreduce, allgather, broadcast or send compresses what crosses between hosts. */
  const plait_compression_t* compression;
  /* For error feedback in such an allreduce: as many elements as the input has, zeros at first. */
  void* residual;
} plait_options_t;

static inline plait_options_t plait_options(void) {
  plait_options_t options = {sizeof(plait_options_t), 0, 0, NULL, NULL, NULL};
  return options;
}

/* In C, options in place: plait_barrier(comm, PLAIT_OPTIONS(.timeout = 5)). */
#define PLAIT_OPTIONS(...) (&(plait_options_t){.size = sizeof(plait_options_t), __VA_ARGS__})

/* One part for each rank. `counts` or `list`, if set, has as many entries as the group has ranks.
 */
typedef struct plait_parts_t {
  plait_tensor_t whole;
  const int64_t* counts; /* In elements. */
  const plait_tensor_t* list;
} plait_parts_t;

static inline plait_parts_t plait_by_counts(plait_tensor_t whole, const int64_t* counts) {
  plait_parts_t parts = {whole, counts, NULL};
  return parts;
}

static inline plait_parts_t plait_evenly(plait_tensor_t whole) {
  return plait_by_counts(whole, NULL);
}

static inline plait_parts_t plait_by_list(const plait_tensor_t* list) {
  plait_parts_t parts = {plait_tensor(NULL, PLAIT_UINT8, 0), NULL, list};
  return parts;
}

/* NOLINTEND(modernize-use-nullptr) */

/* Making and ending groups. After a failure, `*comm` is NULL. */

/* All ranks of the job of torchrun, mpirun or srun, or this process alone. `timeout` limits the
 * meeting and becomes the default of each call. */
plait_result_t plait_comm_from_environment(double timeout, plait_comm_t* comm);

/* The ranks of an MPI communicator, given as its Fortran handle. See also plait_comm_from_mpi. */
plait_result_t plait_comm_from_mpi_F(int mpi_handle, double timeout, plait_comm_t* comm);

/* Writes every rank's `bytes` bytes to `all`, in rank order. Returns 0 when it has succeeded. */
typedef int (*plait_allgather_fn)(void* context, const void* mine, size_t bytes, void* all,
                                  double timeout);

/* Ranks of one host that meet through `allgather`, which is not used after this returns. */
plait_result_t plait_comm_connect(int rank, int size, plait_allgather_fn allgather, void* context,
                                  double timeout, plait_comm_t* comm);

/* A collective. Ranks with the same `color` form a group, ordered by `key` and then by rank. A
 * negative color joins none, and gets NULL. */
plait_result_t plait_comm_split(plait_comm_t comm, int color, int key, plait_comm_t* group);

/* Fails the group on every rank, which ends all of its calls. `reason` may be NULL. */
plait_result_t plait_comm_abort(plait_comm_t comm, const char* reason);

/* Finishes this rank's started collectives and sends, cancels its receives, and leaves the group.
 * Not a collective. The handle must still be destroyed. */
plait_result_t plait_comm_close(plait_comm_t comm);

/* Leaves the group, cancels what is unfinished and frees the handle, which may be NULL. */
void plait_comm_destroy(plait_comm_t comm);

/* Facts about a group. */

typedef struct plait_traffic_t {
  uint64_t host_read;    /* Payload bytes that collectives read from other ranks of the host. */
  uint64_t host_written; /* Written for them. */
  uint64_t engine_sent;
  uint64_t engine_received;
} plait_traffic_t;

plait_result_t plait_comm_rank(plait_comm_t comm, int* rank);
plait_result_t plait_comm_size(plait_comm_t comm, int* size);

/* The number of each rank's host. The array lives as long as the handle. */
plait_result_t plait_comm_hosts(plait_comm_t comm, const int** hosts);

/* What carries data between hosts, or "" on one host. The text lives as long as the handle. */
plait_result_t plait_comm_engine(plait_comm_t comm, const char** name);

plait_result_t plait_comm_timeout(plait_comm_t comm, double* timeout);
plait_result_t plait_comm_set_timeout(plait_comm_t comm, double timeout);
plait_result_t plait_comm_traffic(plait_comm_t comm, plait_traffic_t* traffic);
plait_result_t plait_comm_staging_bytes(plait_comm_t comm, size_t* bytes);

/* The error that has failed the group, or PLAIT_RESULT_SUCCESS. */
plait_result_t plait_comm_status(plait_comm_t comm);

/* Collectives. Inputs and outputs may overlap. What only the root uses is ignored elsewhere. */

plait_result_t plait_barrier(plait_comm_t comm, const plait_options_t* options);
plait_result_t plait_allreduce(plait_comm_t comm, plait_tensor_t in, plait_tensor_t out,
                               plait_op_t op, const plait_options_t* options);
plait_result_t plait_reduce(plait_comm_t comm, plait_tensor_t in, plait_tensor_t out, int root,
                            plait_op_t op, const plait_options_t* options);
plait_result_t plait_broadcast(plait_comm_t comm, plait_tensor_t tensor, int root,
                               const plait_options_t* options);
plait_result_t plait_allgather(plait_comm_t comm, plait_tensor_t in, plait_parts_t out,
                               const plait_options_t* options);
plait_result_t plait_gather(plait_comm_t comm, plait_tensor_t in, plait_parts_t out, int root,
                            const plait_options_t* options);
plait_result_t plait_scatter(plait_comm_t comm, plait_parts_t in, plait_tensor_t out, int root,
                             const plait_options_t* options);
plait_result_t plait_reduce_scatter(plait_comm_t comm, plait_parts_t in, plait_tensor_t out,
                                    plait_op_t op, const plait_options_t* options);
plait_result_t plait_alltoall(plait_comm_t comm, plait_parts_t in, plait_parts_t out,
                              const plait_options_t* options);

/* Messages with the same ends and tag arrive in order. A send may wait for its receive, which must
 * have the same dtype and element count. In the background, the timeout is that of the wait. */

plait_result_t plait_send(plait_comm_t comm, plait_tensor_t tensor, int destination, int64_t tag,
                          const plait_options_t* options);

/* `sender` may be NULL. In the background it gets -1; ask plait_work_source. */
plait_result_t plait_recv(plait_comm_t comm, plait_tensor_t tensor, int source, int64_t tag,
                          int* sender, const plait_options_t* options);

/* Calls in the background. Their data must stay alive and untouched until they are done. */

/* Returns the call's result. When `timeout` passes first, the call goes on. */
plait_result_t plait_work_wait(plait_work_t work, double timeout);

/* Never waits. Once `*done` is true, it returns the call's result. */
plait_result_t plait_work_test(plait_work_t work, bool* done);

/* The sender of a receive that is done, otherwise -1. */
plait_result_t plait_work_source(plait_work_t work, int* sender);

/* Runs `callback` once, on the thread that finishes the call, or now if it is done. Inside it,
 * plait_last_error() explains a failed `result`. */
plait_result_t plait_work_then(plait_work_t work,
                               void (*callback)(void* context, plait_result_t result),
                               void* context);

/* Frees the handle, which may be NULL. It neither waits nor cancels. */
void plait_work_destroy(plait_work_t work);

#ifdef __cplusplus
}
#endif

#endif

/* Present with mpi.h. It is inline, so the library never depends on an MPI. */
#if defined(MPI_VERSION) && !defined(PLAIT_COMM_MPI_H)
#define PLAIT_COMM_MPI_H
static inline plait_result_t plait_comm_from_mpi(MPI_Comm mpi, double timeout, plait_comm_t* comm) {
  return plait_comm_from_mpi_F((int)MPI_Comm_c2f(mpi), timeout, comm);
}
#endif
