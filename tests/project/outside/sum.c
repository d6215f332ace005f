#include <plait.h>
#include <stdio.h>

int main(void) {
  double values[] = {1.5, 2.5};
  const plait_tensor_t tensor = plait_tensor(values, PLAIT_DOUBLE, 2);
  plait_comm_t comm = nullptr;
  if (plait_comm_from_environment(0, &comm) ||
      plait_allreduce(comm, tensor, tensor, PLAIT_SUM, nullptr)) {
    fprintf(stderr, "%s\n", plait_last_error());
    return 1;
  }
  printf("%s %g\n", plait_version(), values[0] + values[1]);
  plait_comm_destroy(comm);
  return 0;
}
