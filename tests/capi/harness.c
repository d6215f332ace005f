#include "harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SECONDS_PER_CASE = 60, SLOT_BYTES = 1 << 16 };

static struct {
  pthread_barrier_t barrier;
  char slots[RANKS * SLOT_BYTES];
}* shared;

static int own_rank, ranks;

void line_up(void) { pthread_barrier_wait(&shared->barrier); }

void check(bool passed, const char* text, const char* file, int line) {
  if (passed) return;
  dprintf(STDOUT_FILENO, "%s:%d: rank %d: failed: %s\n  last error: %s\n", file, line, own_rank,
          text, plait_last_error());
  _exit(EXIT_FAILURE);
}

static int allgather(void* context, const void* mine, size_t bytes, void* all, double timeout) {
  CHECK(context == &own_rank && bytes <= SLOT_BYTES && timeout > 0);
  memcpy(shared->slots + own_rank * bytes, mine, bytes);
  line_up();
  memcpy(all, shared->slots, ranks * bytes);
  line_up();
  return 0;
}

static void run_rank(const test_case* test, int rank) {
  alarm(SECONDS_PER_CASE);
  own_rank = rank;
  plait_comm_t comm;
  OK(plait_comm_connect(rank, ranks, allgather, &own_rank, 30, &comm));
  test->run(comm, rank);
  plait_comm_destroy(comm);
  exit(EXIT_SUCCESS);
}

static bool passes(const test_case* test) {
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(shared != MAP_FAILED);
  pthread_barrierattr_t between_processes;
  pthread_barrierattr_init(&between_processes);
  pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&shared->barrier, &between_processes, ranks);

  pid_t running[RANKS];
  for (int rank = 0; rank < ranks; ++rank) {
    running[rank] = fork();
    CHECK(running[rank] >= 0);
    if (running[rank] == 0) run_rank(test, rank);
  }
  bool passed = true;
  int status;
  for (pid_t ended; (ended = wait(&status)) > 0;) {
    passed = passed && status == 0;
    for (int rank = 0; rank < ranks; ++rank) {
      if (running[rank] == ended) running[rank] = 0;
      if (!passed && running[rank] != 0) kill(running[rank], SIGKILL);
    }
  }
  munmap(shared, sizeof *shared);
  fprintf(stderr, "%s %s\n", passed ? "ok    " : "FAILED", test->name);
  return passed;
}

int main(void) {
  int failures = 0;
  for (const case_list* list = case_lists; list->cases; ++list) {
    ranks = list->ranks;
    for (const test_case* test = list->cases; test->name; ++test) failures += !passes(test);
  }
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
