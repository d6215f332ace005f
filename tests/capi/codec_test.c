#include "harness.h"

enum { ROWS = 40, COLUMNS = 300, COUNT = ROWS * COLUMNS };

static float values[COUNT];
static float restored[COUNT];
static unsigned char stream[2 * sizeof values];

static size_t compress_values(plait_compression_t how) {
  for (int i = 0; i < COUNT; ++i) values[i] = (float)(i % 129) / 16;
  const plait_tensor_t tensor =
      plait_strided(values, PLAIT_FLOAT, 2, (int64_t[]){ROWS, COLUMNS}, NULL);
  size_t capacity = 0;
  size_t bytes = 0;
  OK(plait_max_compressed_bytes(tensor, &capacity));
  CHECK(capacity <= sizeof stream);
  OK(plait_compress(tensor, how, stream, capacity, &bytes));
  CHECK(bytes < sizeof values / 2);
  return bytes;
}

static void round_trips(plait_comm_t comm, int rank) {
  (void)comm;
  const plait_compression_t ways[RANKS] = {
      {.threads = 1}, {.max_error = 0.125}, {.rel_error = 1.0 / 32, .fast = true}};
  const double bound = rank / 8.0;
  const size_t bytes = compress_values(ways[rank]);

  plait_compressed_info_t info;
  OK(plait_compressed_info(stream, bytes, &info));
  CHECK(info.dtype == PLAIT_FLOAT && info.element_bytes == 4 && info.count == COUNT);
  CHECK(info.dim == 2 && info.shape[0] == ROWS && info.shape[1] == COLUMNS);
  CHECK(info.max_error == bound);

  OK(plait_decompress(stream, bytes, plait_tensor(restored, PLAIT_FLOAT, COUNT), 0));
  for (int i = 0; i < COUNT; ++i) {
    CHECK(restored[i] - values[i] <= bound && values[i] - restored[i] <= bound);
  }
  float pair[2];
  OK(plait_decompress_slice(stream, bytes, 5000, plait_tensor(pair, PLAIT_FLOAT, 2), 0));
  CHECK(pair[0] == restored[5000] && pair[1] == restored[5001]);
}

static void refusals(plait_comm_t comm, int rank) {
  (void)comm;
  const plait_compression_t lossy = {.max_error = 1};
  const plait_compression_t both = {.max_error = 1, .rel_error = 1};
  const plait_tensor_t out = plait_tensor(restored, PLAIT_FLOAT, COUNT);
  size_t bytes = 0;
  FAILS(plait_compress(out, both, stream, sizeof stream, &bytes), INVALID_USAGE, "leave one");
  FAILS(plait_compress(out, lossy, stream, 100, &bytes), INVALID_USAGE, "needs room");
  FAILS(plait_compress(out, lossy, NULL, sizeof stream, &bytes), INVALID_USAGE, "");
  FAILS(plait_compress(out, lossy, stream, sizeof stream, NULL), INVALID_USAGE, "bytes is NULL");
  FAILS(plait_compress(ints(&rank, 1), lossy, stream, sizeof stream, &bytes), NOT_SUPPORTED,
        "int32");

  bytes = compress_values(lossy);
  FAILS(plait_decompress(stream, bytes - 4, out, 0), CORRUPT_DATA, "cut short");
  FAILS(plait_decompress(NULL, 0, out, 0), CORRUPT_DATA, "cut short");
  FAILS(plait_decompress_slice(stream, bytes, 1, out, 0), INVALID_USAGE, "does not lie within");
  stream[bytes / 2] ^= 1;
  FAILS(plait_decompress(stream, bytes, out, 0), CORRUPT_DATA, "damaged");
}

static void options_of_calls(plait_comm_t comm, int rank) {
  const plait_compression_t lossy = {.max_error = 1};
  const plait_tensor_t floats = plait_tensor(restored, PLAIT_FLOAT, COUNT);
  restored[0] = rank == 0 ? 0.25F : 0;
  OK(plait_allreduce(comm, floats, floats, PLAIT_SUM,
                     PLAIT_OPTIONS(.compression = &lossy, .residual = values)));
  CHECK(restored[0] == 0.25F);  // One host stays exact.
  FAILS(plait_allreduce(comm, floats, floats, PLAIT_SUM, PLAIT_OPTIONS(.residual = values)),
        INVALID_USAGE, "needs a compression");
  FAILS(plait_barrier(comm, PLAIT_OPTIONS(.compression = &lossy)), INVALID_USAGE,
        "cannot be compressed");
  FAILS(plait_send(comm, ints(&rank, 1), 0, 0, PLAIT_OPTIONS(.compression = &lossy)), NOT_SUPPORTED,
        "int32");
}

const test_case codec_cases[] = {{"codec round trips", round_trips},
                                 {"codec refusals", refusals},
                                 {"compression in options", options_of_calls},
                                 {NULL, NULL}};
