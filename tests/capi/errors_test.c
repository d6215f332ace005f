#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "harness.h"

static void refuses_bad_tensors(plait_comm_t comm, int rank) {
  int32_t data[4] = {rank};
  const int64_t huge[] = {INT64_MAX / 2, 8};
  const struct {
    plait_tensor_t tensor;
    const char* words;
  } bad[] = {
      {{0}, "dtype is 0"},
      {plait_tensor(data, (plait_datatype_t)-22, 1), "dtype is -22"},
      {plait_tensor(data, (plait_datatype_t)INT32_MIN, 1), "dtype is -2147483648"},
      {ints(NULL, 1), "null pointer"},
      {ints(data, -1), "-1 elements"},
      {ints(data, INT64_MAX), "64 bits"},
      {plait_opaque(data, 0, 1), "element_bytes"},
      {plait_strided(data, PLAIT_INT32, 2, NULL, NULL), "shape is NULL"},
      {plait_strided(data, PLAIT_INT32, 2, huge, NULL), "64 bits"},
      {plait_strided(data, PLAIT_INT32, 65, huge, NULL), "65 dimensions"},
  };
  for (size_t i = 0; i < sizeof bad / sizeof *bad; ++i) {
    FAILS(plait_broadcast(comm, bad[i].tensor, 0, NULL), INVALID_USAGE, bad[i].words);
    FAILS(plait_send(comm, bad[i].tensor, 0, 0, NULL), INVALID_USAGE, bad[i].words);
  }
  OK(plait_barrier(comm, NULL));
}

static int refuse(void* context, const void* mine, size_t bytes, void* all, double timeout) {
  (void)context, (void)mine, (void)bytes, (void)all, (void)timeout;
  return 42;
}

static void refuses_bad_calls(plait_comm_t comm, int rank) {
  int32_t data[RANKS] = {rank};
  const plait_tensor_t one = ints(data, 1);
  const plait_tensor_t opaque = plait_opaque(data, 4, 1);
  const plait_options_t unsized = {0};
  plait_work_t work = (plait_work_t)data;
  FAILS(plait_allreduce(comm, one, plait_const_tensor(data, PLAIT_INT32, 1), PLAIT_SUM, NULL),
        INVALID_USAGE, "read-only");
  FAILS(plait_barrier(NULL, NULL), INVALID_USAGE, "comm is NULL");
  FAILS(plait_comm_rank(comm, NULL), INVALID_USAGE, "rank is NULL");
  FAILS(plait_work_wait(NULL, 0), INVALID_USAGE, "work is NULL");
  FAILS(plait_comm_from_environment(0, NULL), INVALID_USAGE, "NULL");
  FAILS(plait_barrier(comm, &unsized), INVALID_USAGE, "plait_options()");
  FAILS(plait_barrier(comm, PLAIT_OPTIONS(.timeout = -1)), INVALID_USAGE, "-1");
  FAILS(plait_comm_set_timeout(comm, NAN), INVALID_USAGE, "nan");
  FAILS(plait_allreduce(comm, one, one, (plait_op_t)256, NULL), INVALID_USAGE, "op is 256");
  FAILS(plait_allreduce(comm, one, one, PLAIT_PREMUL_SUM, NULL), INVALID_USAGE, "factor");
  FAILS(plait_allreduce(comm, one, one, PLAIT_SUM, PLAIT_OPTIONS(.factor = 2)), INVALID_USAGE,
        "factor");
  FAILS(plait_allreduce(comm, opaque, opaque, PLAIT_SUM, NULL), NOT_SUPPORTED, "opaque");
  FAILS(plait_broadcast(comm, one, RANKS, PLAIT_OPTIONS(.work = &work)), INVALID_USAGE, "root");
  CHECK(work == NULL);
  FAILS(plait_send(comm, one, 0, 0, PLAIT_OPTIONS(.work = &work, .timeout = 1)), INVALID_USAGE,
        "plait_work_wait");
  const plait_parts_t both = {one, (int64_t[RANKS]){0}, (plait_tensor_t[RANKS]){one, one, one}};
  FAILS(plait_allgather(comm, one, both, NULL), INVALID_USAGE, "both");

  plait_comm_t other = comm;
  FAILS(plait_comm_connect(2, 2, refuse, NULL, 1, &other), INVALID_USAGE, "no rank 2");
  FAILS(plait_comm_connect(0, 2, refuse, NULL, 1, &other), ENGINE_ERROR, "42");
  CHECK(other == NULL);
  void* memory;
  CHECK(plait_allocate_shared(SIZE_MAX, &memory) != PLAIT_RESULT_SUCCESS && memory == NULL);
  OK(plait_barrier(comm, NULL));
}

static void* fail_elsewhere(void* unused) {
  CHECK(*plait_last_error() == '\0');
  FAILS(plait_work_wait(NULL, 0), INVALID_USAGE, "work");
  return unused;
}

static void keeps_a_message_for_each_thread(plait_comm_t comm, int rank) {
  (void)rank;
  FAILS(plait_comm_size(comm, NULL), INVALID_USAGE, "size");
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, fail_elsewhere, NULL) == 0);
  pthread_join(thread, NULL);
  CHECK(strstr(plait_last_error(), "size") != NULL);
}

static void expect_mismatch(void* called, plait_result_t result) {
  FAILS(result, MISMATCH, "int32");
  *(bool*)called = true;
}

static void reports_a_mismatch(plait_comm_t comm, int rank) {
  int32_t value = 1;
  const plait_tensor_t tensor = plait_tensor(&value, rank == 1 ? PLAIT_FLOAT : PLAIT_INT32, 1);
  plait_work_t work;
  bool called = false;
  bool done = false;
  OK(plait_allreduce(comm, tensor, tensor, PLAIT_SUM, PLAIT_OPTIONS(.work = &work)));
  OK(plait_work_then(work, expect_mismatch, &called));
  FAILS(plait_work_wait(work, 0), MISMATCH, "float32");
  FAILS(plait_work_test(work, &done), MISMATCH, "float32");
  CHECK(called && done && value == 1);
  plait_work_destroy(work);
  FAILS(plait_comm_status(comm), MISMATCH, "float32");
  FAILS(plait_barrier(comm, NULL), MISMATCH, "float32");
}

static void reports_a_late_rank(plait_comm_t comm, int rank) {
  if (rank != 2) FAILS(plait_barrier(comm, PLAIT_OPTIONS(.timeout = 0.5)), TIMEOUT, "rank 2");
  line_up();
}

static void reports_a_rank_that_is_gone(plait_comm_t comm, int rank) {
  line_up();
  if (rank == 1) _exit(EXIT_SUCCESS);
  FAILS(plait_barrier(comm, NULL), PEER_LOST, "rank 1");
}

static void reports_an_abort(plait_comm_t comm, int rank) {
  line_up();
  if (rank == 0) OK(plait_comm_abort(comm, "100% {bad} input"));
  FAILS(plait_barrier(comm, NULL), ABORTED, "100% {bad} input");
}

static volatile sig_atomic_t got_signal;
static void note_signal(int number) { got_signal = number; }
static bool was_signalled(void) { return got_signal != 0; }

static void hears_the_interrupt_hook(plait_comm_t comm, int rank) {
  line_up();
  if (rank == 0) {
    signal(SIGINT, note_signal);
    plait_set_interrupt_hook(was_signalled);
    raise(SIGINT);
    FAILS(plait_barrier(comm, NULL), INTERRUPTED, "interrupt");
  }
  line_up();
}

const test_case error_cases[] = {
    {"refuses bad tensors", refuses_bad_tensors},
    {"refuses bad calls", refuses_bad_calls},
    {"keeps a message for each thread", keeps_a_message_for_each_thread},
    {"reports a mismatch", reports_a_mismatch},
    {"reports a late rank", reports_a_late_rank},
    {"reports a rank that is gone", reports_a_rank_that_is_gone},
    {"reports an abort", reports_an_abort},
    {"hears the interrupt hook", hears_the_interrupt_hook},
    {NULL, NULL},
};
