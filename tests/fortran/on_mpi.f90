! Two ranks learn on each kind of communicator, and leave their models alive at the end.
program on_mpi
  use checks, only: check, ok, refused
  use linear, only: check_one_step, set_known_weights, x, y
  use mpi_f08, only: MPI_Comm, MPI_Comm_dup, MPI_Comm_free, MPI_Comm_rank, MPI_COMM_WORLD, &
    MPI_Finalize, MPI_Init
  ! allow(use-all)
  use plait
  implicit none (type, external)

  type(MPI_Comm) :: copy
  type(plait_comm) :: group
  integer :: rank, ranks

  call refused(plait_create_distributed_model("m", "linear.yaml", MPI_COMM_WORLD, -1), "MPI_Init")
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy)
  call ok(plait_create_distributed_model(mname="m", fname="linear.yaml", comm=copy, dev=-1))
  call MPI_Comm_free(copy)
  call train_once(3, "type(MPI_Comm)")

  call with_integer_handles()
  call train_once(4, "an integer handle, and an empty batch")

  call ok(plait_comm_from_mpi(MPI_COMM_WORLD, group, timeout=60.0_real64))
  call ok(plait_create_distributed_model("m", "linear.yaml", group, PLAIT_DEVICE_CPU))
  call train_once(1, "type(plait_comm)")

  call MPI_Finalize()
  call ok(plait_save_checkpoint("m", "checkpoint"))
  print "(a)", "passed"

contains

  subroutine with_integer_handles()
    use mpi, only: world => MPI_COMM_WORLD
    call ok(plait_create_distributed_model("m", "linear.yaml", world, PLAIT_DEVICE_CPU))
    call ok(plait_comm_from_mpi(world, group))
    call ok(plait_comm_size(group, ranks))
    call check(ranks == 2, "the size of a group")
    call ok(plait_comm_destroy(group))
  end subroutine with_integer_handles

  ! Rank 0 has the samples up to `split`, and rank 1 the rest.
  subroutine train_once(split, what)
    integer, intent(in) :: split
    character(len=*), intent(in) :: what
    real(real64) :: loss
    integer :: first, last
    first = merge(1, split + 1, rank == 0)
    last = merge(split, 4, rank == 0)
    call set_known_weights()
    call refused(plait_train("m", x, y(:, :4 - rank), loss), "(2, 3)")
    call ok(plait_train("m", x(:, first:last), y(:, first:last), loss))
    call check_one_step(loss, what)
  end subroutine train_once

end program on_mpi
