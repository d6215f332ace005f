/* Runs each case on real processes, which meet through plait_comm_connect. */
#ifndef PLAIT_TESTS_CAPI_HARNESS_H
#define PLAIT_TESTS_CAPI_HARNESS_H

#include <plait.h>
#include <string.h>

enum { RANKS = 3 };

typedef struct {
  const char* name;
  void (*run)(plait_comm_t comm, int rank);
} test_case;

/* Each list ends with an empty case. */
extern const test_case call_cases[];
extern const test_case codec_cases[];
extern const test_case error_cases[];

typedef struct {
  const test_case* cases;
  int ranks; /* At most RANKS. */
} case_list;

/* What a test program runs, ended by an empty list. */
extern const case_list case_lists[];

/* A barrier that does not use the library. */
void line_up(void);

void check(bool passed, const char* text, const char* file, int line);

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == PLAIT_RESULT_SUCCESS)
#define FAILS(call, result, words) \
  CHECK((call) == PLAIT_RESULT_##result && strstr(plait_last_error(), words) != NULL)
#define HOLDS(array, ...) \
  CHECK(memcmp(array, (int32_t[]){__VA_ARGS__}, sizeof((int32_t[]){__VA_ARGS__})) == 0)

static inline plait_tensor_t ints(int32_t* data, int64_t count) {
  return plait_tensor(data, PLAIT_INT32, count);
}

#endif
