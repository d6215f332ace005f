/* Each rank integrates its share of 4 / (1 + x^2) over [0, 1], and an allreduce adds them up.
 *
 *   cc estimate_pi.c $(plait flags c) -o estimate_pi && mpirun -n 2 ./estimate_pi */
#include <plait.h>
#include <stdio.h>
#include <stdlib.h>

static void check(plait_result_t result) {
  if (result == PLAIT_RESULT_SUCCESS) return;
  fprintf(stderr, "%s\n", plait_last_error());
  exit(EXIT_FAILURE);
}

int main(void) {
  plait_comm_t comm;
  int rank, size;
  check(plait_comm_from_environment(0, &comm));
  check(plait_comm_rank(comm, &rank));
  check(plait_comm_size(comm, &size));

  const int steps = 1000000;
  double area = 0;
  for (int i = rank; i < steps; i += size) {
    const double x = (i + 0.5) / steps;
    area += 4 / (1 + x * x) / steps;
  }
  const plait_tensor_t tensor = plait_tensor(&area, PLAIT_DOUBLE, 1);
  check(plait_allreduce(comm, tensor, tensor, PLAIT_SUM, nullptr));

  if (rank == 0) printf("ranks: %d, pi: %.10f\n", size, area);
  plait_comm_destroy(comm);
  return 0;
}
