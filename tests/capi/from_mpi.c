/* A group from an MPI communicator. test_programs.py builds this with mpicc. */
#include <mpi.h>
#include <plait.h>
#include <stdio.h>

int main(int argc, char** argv) {
  plait_comm_t comm;
  if (plait_comm_from_mpi_F(0, 30, &comm) == PLAIT_RESULT_SUCCESS) return 1; /* Before MPI_Init. */

  int rank;
  MPI_Comm half;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
  int32_t sum = rank;
  const plait_tensor_t tensor = plait_tensor(&sum, PLAIT_INT32, 1);
  if (plait_comm_from_mpi(half, 30, &comm) || MPI_Comm_free(&half) ||
      plait_allreduce(comm, tensor, tensor, PLAIT_SUM, NULL)) {
    fprintf(stderr, "%s\n", plait_last_error());
    return 1;
  }
  printf("%d:%d\n", rank, sum);
  MPI_Finalize();
  plait_comm_destroy(comm);
  return 0;
}
