#include <complex.h>
#include <stdatomic.h>

#include "harness.h"

static void describes_the_group(plait_comm_t comm, int rank) {
  int number;
  const int* hosts;
  const char* engine;
  double timeout;
  size_t staging;
  plait_traffic_t before;
  plait_traffic_t traffic;
  CHECK(plait_comm_rank(comm, &number) == 0 && number == rank);
  CHECK(plait_comm_size(comm, &number) == 0 && number == RANKS);
  CHECK(plait_comm_hosts(comm, &hosts) == 0 && hosts[0] == 0 && hosts[RANKS - 1] == 0);
  CHECK(plait_comm_engine(comm, &engine) == 0 && *engine == '\0');
  CHECK(plait_comm_timeout(comm, &timeout) == 0 && timeout == 30);
  OK(plait_comm_set_timeout(comm, 40));
  CHECK(plait_comm_timeout(comm, &timeout) == 0 && timeout == 40);
  CHECK(plait_comm_staging_bytes(comm, &staging) == 0 && staging > 0 && staging <= 8 << 20);
  CHECK(strcmp(plait_version(), PLAIT_VERSION) == 0 && *plait_last_error() == '\0');

  int32_t data[100] = {0};
  OK(plait_comm_traffic(comm, &before));
  OK(plait_broadcast(comm, ints(data, 100), 1, NULL));
  OK(plait_comm_traffic(comm, &traffic));
  CHECK(traffic.host_written - before.host_written == (rank == 1 ? sizeof data : 0));
  CHECK(traffic.host_read - before.host_read == (rank == 1 ? 0 : sizeof data));
  CHECK(traffic.engine_sent == 0 && traffic.engine_received == 0);
  OK(plait_comm_status(comm));
}

static void has_every_op(plait_comm_t comm, int rank) {
  const double reals[] = {[PLAIT_SUM] = 15, 5, 108, 3, 6};
  const int32_t bits[] = {[PLAIT_BAND] = 2, 7, 3};
  int32_t whole = rank == 0 ? 3 : 6;
  const double real = whole;
  double result;
  const plait_tensor_t in = plait_const_tensor(&real, PLAIT_DOUBLE, 1);
  const plait_tensor_t out = plait_tensor(&result, PLAIT_DOUBLE, 1);
  for (plait_op_t op = PLAIT_SUM; op <= PLAIT_MAX; ++op) {
    OK(plait_allreduce(comm, in, out, op, NULL));
    CHECK(result == reals[op]);
  }
  for (plait_op_t op = PLAIT_BAND; op <= PLAIT_BXOR; ++op) {
    int32_t combined;
    OK(plait_allreduce(comm, ints(&whole, 1), ints(&combined, 1), op, NULL));
    CHECK(combined == bits[op]);
  }
  OK(plait_allreduce(comm, in, out, PLAIT_PREMUL_SUM, PLAIT_OPTIONS(.factor = 0.5)));
  CHECK(result == 7.5);
}

/* The bits of `each` on three ranks give the bits of `expected`, and touch nothing beyond. */
static void combines(plait_comm_t comm, plait_datatype_t dtype, size_t bytes, uint64_t each,
                     uint64_t expected) {
  uint64_t result = UINT64_MAX;
  OK(plait_allreduce(comm, plait_tensor(&each, dtype, 1), plait_tensor(&result, dtype, 1),
                     PLAIT_SUM, NULL));
  CHECK(result == (bytes == 8 ? expected : expected | UINT64_MAX << 8 * bytes));
}

static void has_every_dtype(plait_comm_t comm, int rank) {
  combines(comm, PLAIT_BOOL, 1, 1, 1);
  combines(comm, PLAIT_FLOAT16, 2, 0x3c00, 0x4200);
  combines(comm, PLAIT_BFLOAT16, 2, 0x3f80, 0x4040);
  combines(comm, PLAIT_FLOAT, 4, 0x3f800000, 0x40400000);
  combines(comm, PLAIT_COMPLEX32, 4, 0x3c003c00, 0x42004200);
  combines(comm, PLAIT_COMPLEX64, 8, 0x3f8000003f800000, 0x4040000040400000);
  combines(comm, PLAIT_FLOAT8_E4M3FN, 1, 0x7e, 0x7f); /* Too large: each has its own NaN. */
  combines(comm, PLAIT_FLOAT8_E4M3FNUZ, 1, 0x7e, 0x80);
  combines(comm, PLAIT_FLOAT8_E5M2, 1, 0x7b, 0x7c);
  combines(comm, PLAIT_FLOAT8_E5M2FNUZ, 1, 0x7b, 0x80);

  const plait_datatype_t integers[] = {PLAIT_INT8,  PLAIT_INT16,  PLAIT_INT32,  PLAIT_INT64,
                                       PLAIT_UINT8, PLAIT_UINT16, PLAIT_UINT32, PLAIT_UINT64};
  for (int i = 0; i < 8; ++i) {
    combines(comm, integers[i], 1U << i % 4, 5, 15);
    int64_t value = rank == 0 ? -1 : 1;
    const plait_tensor_t tensor = plait_tensor(&value, integers[i], 1);
    OK(plait_allreduce(comm, tensor, tensor, PLAIT_MAX, NULL));
    CHECK((uint8_t)value == (i < 4 ? 1 : UINT8_MAX));
  }

  double complex number = 1 + I;
  const plait_tensor_t tensor = plait_tensor(&number, PLAIT_COMPLEX128, 1);
  OK(plait_allreduce(comm, tensor, tensor, PLAIT_PRODUCT, NULL));
  CHECK(number == -2 + 2 * I);

  char words[RANKS][5] = {"zero", "one", "two"};
  char all[RANKS][5];
  OK(plait_allgather(comm, plait_opaque(words[rank], 5, 1),
                     plait_evenly(plait_opaque(all, 5, RANKS)), NULL));
  CHECK(memcmp(all, words, sizeof words) == 0);
}

static void has_every_collective(plait_comm_t comm, int rank) {
  const plait_tensor_t nothing = {0};
  int32_t mine[] = {10 * rank, 10 * rank + 1, 10 * rank + 2};
  int32_t out[3] = {0};
  OK(plait_barrier(comm, NULL));
  OK(plait_reduce(comm, ints(mine, 3), rank == 1 ? ints(out, 3) : nothing, 1, PLAIT_SUM, NULL));
  if (rank == 1) HOLDS(out, 30, 33, 36);
  OK(plait_broadcast(comm, ints(out, 3), 1, NULL));
  HOLDS(out, 30, 33, 36);
  OK(plait_allgather(comm, ints(mine, 1), plait_evenly(ints(out, 3)), NULL));
  HOLDS(out, 0, 10, 20);
  OK(plait_gather(comm, ints(mine + 1, 1), plait_evenly(rank == 2 ? ints(out, 3) : nothing), 2,
                  NULL));
  if (rank == 2) HOLDS(out, 1, 11, 21);
  OK(plait_scatter(comm, plait_evenly(rank == 2 ? ints(mine, 3) : nothing), ints(out, 1), 2, NULL));
  HOLDS(out, 20 + rank);
  OK(plait_reduce_scatter(comm, plait_evenly(ints(mine, 3)), ints(out, 1), PLAIT_SUM, NULL));
  HOLDS(out, 30 + 3 * rank);
  OK(plait_alltoall(comm, plait_evenly(ints(mine, 3)), plait_evenly(ints(out, 3)), NULL));
  HOLDS(out, rank, 10 + rank, 20 + rank);
}

static void takes_counts_and_lists(plait_comm_t comm, int rank) {
  const int64_t counts[RANKS] = {2, 0, 1};
  int32_t mine[] = {10 * rank, 10 * rank + 1};
  int32_t out[3];
  OK(plait_allgather(comm, ints(mine, counts[rank]), plait_by_counts(ints(out, 3), counts), NULL));
  HOLDS(out, 0, 1, 20);
  const plait_tensor_t list[RANKS] = {ints(out + 1, 2), ints(NULL, 0), ints(out, 1)};
  OK(plait_allgather(comm, ints(mine, counts[rank]), plait_by_list(list), NULL));
  HOLDS(out, 20, 0, 1);
}

static void takes_strides(plait_comm_t comm, int rank) {
  int32_t matrix[2][3] = {{1, 2, 3}, {4, 5, 6 + rank}};
  int32_t out[6];
  const plait_tensor_t transposed =
      plait_strided(matrix, PLAIT_INT32, 2, (int64_t[]){3, 2}, (int64_t[]){4, 12});
  const plait_tensor_t reversed =
      plait_strided(out + 5, PLAIT_INT32, 1, (int64_t[]){6}, (int64_t[]){-4});
  OK(plait_allreduce(comm, transposed, reversed, PLAIT_MAX, NULL));
  HOLDS(out, 8, 3, 5, 2, 4, 1);
  const plait_tensor_t row_major = plait_strided(out, PLAIT_INT32, 2, (int64_t[]){3, 2}, NULL);
  OK(plait_allreduce(comm, transposed, row_major, PLAIT_MIN, NULL));
  HOLDS(out, 1, 4, 2, 5, 3, 6);
}

static void passes_messages(plait_comm_t comm, int rank) {
  const int before = (rank + RANKS - 1) % RANKS;
  int32_t mine = rank;
  int32_t got = -1;
  int sender = 0;
  plait_work_t work;
  OK(plait_recv(comm, ints(&got, 1), PLAIT_ANY_SOURCE, 7, &sender, PLAIT_OPTIONS(.work = &work)));
  CHECK(sender == -1);
  OK(plait_send(comm, ints(&mine, 1), (rank + 1) % RANKS, 7, NULL));
  OK(plait_work_wait(work, 0));
  CHECK(plait_work_source(work, &sender) == 0 && sender == before && got == before);
  plait_work_destroy(work);

  got = sender = -1;
  OK(plait_send(comm, ints(&mine, 1), (rank + 1) % RANKS, 8, PLAIT_OPTIONS(.work = &work)));
  OK(plait_recv(comm, ints(&got, 1), PLAIT_ANY_SOURCE, 8, &sender, NULL));
  CHECK(sender == before && got == before);
  OK(plait_work_wait(work, 0));
  plait_work_destroy(work);
}

static void count_success(void* counter, plait_result_t result) {
  atomic_fetch_add((atomic_int*)counter, result == PLAIT_RESULT_SUCCESS);
}

static void works_in_the_background(plait_comm_t comm, int rank) {
  int32_t value = rank;
  plait_work_t work;
  atomic_int calls = 0;
  bool done;
  if (rank != 0) line_up();
  OK(plait_allreduce(comm, ints(&value, 1), ints(&value, 1), PLAIT_SUM,
                     PLAIT_OPTIONS(.work = &work)));
  OK(plait_work_then(work, count_success, &calls));
  if (rank == 0) {
    CHECK(plait_work_test(work, &done) == 0 && !done);
    CHECK(plait_work_wait(work, 0.01) == PLAIT_RESULT_TIMEOUT);
    line_up();
  }
  OK(plait_work_wait(work, 0));
  CHECK(plait_work_test(work, &done) == 0 && done && value == 3 && calls == 1);
  plait_work_destroy(work);
  OK(plait_comm_close(comm));
}

static void splits(plait_comm_t comm, int rank) {
  plait_comm_t pair = comm;
  OK(plait_comm_split(comm, rank == 1 ? -1 : 0, -rank, &pair));
  CHECK((pair == NULL) == (rank == 1));
  if (pair != NULL) {
    int32_t mine = rank;
    int32_t both[2];
    OK(plait_allgather(pair, ints(&mine, 1), plait_evenly(ints(both, 2)), NULL));
    HOLDS(both, 2, 0);
  }
  plait_comm_destroy(pair);
}

static void reduces_in_shared_memory(plait_comm_t comm, int rank) {
  enum { COUNT = 300000 };
  void* memory;
  OK(plait_allocate_shared(COUNT * sizeof(int32_t), &memory));
  CHECK(plait_is_shared(memory, COUNT * sizeof(int32_t)) && !plait_is_shared(&rank, sizeof rank));
  int32_t* data = memory;
  for (int i = 0; i < COUNT; ++i) data[i] = i + rank;
  OK(plait_allreduce(comm, ints(data, COUNT), ints(data, COUNT), PLAIT_SUM, NULL));
  for (int i = 0; i < COUNT; ++i) CHECK(data[i] == 3 * i + 3);
  OK(plait_free_shared(memory));
  FAILS(plait_free_shared(memory), INVALID_USAGE, "freed before");
  OK(plait_free_shared(NULL));
}

const test_case call_cases[] = {
    {"describes the group", describes_the_group},
    {"has every op", has_every_op},
    {"has every dtype", has_every_dtype},
    {"has every collective", has_every_collective},
    {"takes counts and lists", takes_counts_and_lists},
    {"takes strides", takes_strides},
    {"passes messages", passes_messages},
    {"works in the background", works_in_the_background},
    {"splits", splits},
    {"reduces in shared memory", reduces_in_shared_memory},
    {NULL, NULL},
};

const case_list case_lists[] = {
    {call_cases, RANKS}, {codec_cases, RANKS}, {error_cases, RANKS}, {NULL, 0}};
