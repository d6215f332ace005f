/* A model that is still alive after MPI_Finalize. test_programs.py builds this with mpicc. */
#include <mpi.h>
#include <plait.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (plait_create_distributed_model("m", argv[1], MPI_COMM_NULL, PLAIT_DEVICE_CPU) !=
          PLAIT_RESULT_INVALID_USAGE ||
      plait_create_distributed_model("m", argv[1], MPI_COMM_WORLD, PLAIT_DEVICE_CPU)) {
    return 1;
  }
  int64_t shape[] = {1, 1};
  float x = 1, y = (float)rank, loss;
  if (plait_train("m", &x, 2, shape, &y, 2, shape, &loss, PLAIT_FLOAT, nullptr)) return 1;
  MPI_Finalize();
  if (plait_inference("m", &x, 2, shape, &y, 2, shape, PLAIT_FLOAT, nullptr)) return 1;
  printf("%.3f\n", y);
  return 0;
}
