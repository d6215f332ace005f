! While the solver runs, a network learns how a cell changes in one step, from the 5 x 5 cells
! around it and the wind there. Each rank trains on its own strip, and all share one model.
!
!   mpirun -n 2 ./advection STEPS
!
! Where it finds a checkpoint, it goes on from there, on any number of ranks.
program advection
  use, intrinsic :: iso_fortran_env, only: int64, real32
  use mpi_f08, only: MPI_Abort, MPI_COMM_WORLD, MPI_Finalize, MPI_Init
  use plait, only: PLAIT_DEVICE_CPU, PLAIT_RESULT_SUCCESS, plait_create_distributed_model, &
    plait_inference, plait_load_checkpoint, plait_save_checkpoint, plait_set_manual_seed, &
    plait_train
  use tracer, only: advance, dye, exchange_halo, first, gathered, halo, last, n, rank, &
    release_dye, start, u, v
  implicit none (type, external)

  real(real32), allocatable :: features(:, :, :), change(:, :), guess(:, :)
  real(real32) :: loss
  integer(int64) :: done, step, steps
  character(len=20) :: word
  integer :: status
  logical :: resumes

  call get_command_argument(1, word)
  read (word, *, iostat=status) steps
  if (status /= 0 .or. steps < 1) error stop "usage: advection STEPS"

  call MPI_Init()
  call start()
  allocate (features(27, n, first:last), change(n, first:last), guess(n, first:last))
  call check(plait_set_manual_seed(1))
  call check(plait_create_distributed_model("dye", "config.yaml", MPI_COMM_WORLD, PLAIT_DEVICE_CPU))

  done = 0
  inquire (file="checkpoint/fields.bin", exist=resumes)
  if (resumes) call resume()

  do step = done + 1, done + steps
    call release_dye(step)
    call describe_cells()
    change(:, :) = -dye(1:n, first:last)
    call advance()
    change(:, :) = change + dye(1:n, first:last)
    ! The network has not seen the last step when it guesses it.
    if (step == done + steps) call check(plait_inference("dye", features, guess))
    call check(plait_train("dye", features, change, loss))
  end do

  call check(plait_save_checkpoint("dye", "checkpoint"))
  call save_fields(gathered(dye(1:n, first:last)), gathered(change), gathered(guess))
  call MPI_Finalize()

contains

  ! Plait has printed the reason already.
  subroutine check(res)
    integer, intent(in) :: res
    if (res /= PLAIT_RESULT_SUCCESS) call MPI_Abort(MPI_COMM_WORLD, res)
  end subroutine check

  subroutine describe_cells()
    integer :: i, j
    call exchange_halo()
    do concurrent (i=1:n, j=first:last)
      features(:25, i, j) = reshape(dye(i - halo:i + halo, j - halo:j + halo), [25]) - dye(i, j)
      features(13, i, j) = dye(i, j) / 10
      features(26:, i, j) = [u(i, j), v(i, j)] / 4
    end do
  end subroutine describe_cells

  subroutine resume()
    real(real32) :: whole(n, n)
    integer(int64) :: solved
    integer :: file
    call check(plait_load_checkpoint("dye", "checkpoint", step_train=done))
    open (newunit=file, file="checkpoint/fields.bin", access="stream", action="read")
    read (file) solved, whole
    close (file)
    if (solved /= done) error stop "the fields and the model are from different steps"
    dye(1:n, first:last) = whole(:, first:last)
    if (rank == 0) print "(a, i0)", "resuming after step ", done
  end subroutine resume

  subroutine save_fields(whole_dye, whole_change, whole_guess)
    real(real32), intent(in) :: whole_dye(n, n), whole_change(n, n), whole_guess(n, n)
    integer :: file
    if (rank /= 0) return
    open (newunit=file, file="checkpoint/fields.bin", access="stream", action="write")
    write (file) done + steps, whole_dye, whole_change, whole_guess
    close (file)
    print "(a, f6.4)", "relative error: ", norm2(whole_guess - whole_change) / norm2(whole_change)
  end subroutine save_fields

end program advection
