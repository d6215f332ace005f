! A dye in a periodic field of vortices. Each rank has a strip of rows. Nothing here knows of Plait.
module tracer
  use, intrinsic :: iso_fortran_env, only: int64, real32
  use mpi_f08, only: MPI_Comm_rank, MPI_Comm_size, MPI_COMM_WORLD, MPI_Gatherv, MPI_REAL4, &
    MPI_Sendrecv, MPI_STATUS_IGNORE
  implicit none (type, external)
  private
  public :: advance, exchange_halo, gathered, release_dye, start

  integer, parameter, public :: n = 64, halo = 2
  integer, public, protected :: rank, first, last
  real(real32), allocatable, public :: dye(:, :)
  real(real32), allocatable, public, protected :: u(:, :), v(:, :)  ! In cells for each substep.

  real(real32), parameter :: pi = acos(-1.0_real32)
  integer :: ranks

contains

  subroutine start()
    integer :: i, j
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    if (n / ranks < halo) error stop "too many ranks: each needs two rows"
    first = rank * n / ranks + 1
    last = (rank + 1) * n / ranks
    allocate (dye(1 - halo:n + halo, first - halo:last + halo), source=0.0_real32)
    allocate (u(n, first:last), v(n, first:last))
    do concurrent (i=1:n, j=first:last)
      u(i, j) = 0.15_real32 + 0.6_real32 * sin(2 * pi * i / n) * cos(2 * pi * j / n)
      v(i, j) = 0.05_real32 - 0.6_real32 * cos(2 * pi * i / n) * sin(2 * pi * j / n)
    end do
  end subroutine start

  ! Every fourth step, a drop of either sign at a place that depends on the step alone.
  subroutine release_dye(step)
    integer(int64), intent(in) :: step
    integer :: drop(2), i, j
    if (modulo(step, 4_int64) /= 1) return
    drop = int(modulo(step / 4 * [37, 23] + step / 256, int(n, int64)))
    do concurrent (i=1:n, j=first:last)
      dye(i, j) = dye(i, j) + merge(1, -1, modulo(step, 8_int64) == 1) &
        * exp(-min(sum((modulo([i, j] - drop, n) - n / 2)**2) / 24.0_real32, 30.0_real32))
    end do
  end subroutine release_dye

  subroutine exchange_halo()
    integer :: above, below, cells
    above = modulo(rank + 1, ranks)
    below = modulo(rank - 1, ranks)
    cells = size(dye, 1) * halo
    dye(:0, :) = dye(n - halo + 1:n, :)
    dye(n + 1:, :) = dye(1:halo, :)
    call MPI_Sendrecv(dye(:, last - halo + 1:last), cells, MPI_REAL4, above, 0, &
                      dye(:, :first - 1), cells, MPI_REAL4, below, 0, MPI_COMM_WORLD, &
                      MPI_STATUS_IGNORE)
    call MPI_Sendrecv(dye(:, first:first + halo - 1), cells, MPI_REAL4, below, 1, &
                      dye(:, last + 1:), cells, MPI_REAL4, above, 1, MPI_COMM_WORLD, &
                      MPI_STATUS_IGNORE)
  end subroutine exchange_halo

  ! One step is two substeps of upwind differences.
  subroutine advance()
    integer :: substep
    do substep = 1, 2
      call exchange_halo()
      associate (here => dye(1:n, first:last))
        dye(1:n, first:last) = 0.995_real32 * here &
          + max(u, 0.0_real32) * (dye(0:n - 1, first:last) - here) &
          - min(u, 0.0_real32) * (dye(2:n + 1, first:last) - here) &
          + max(v, 0.0_real32) * (dye(1:n, first - 1:last - 1) - here) &
          - min(v, 0.0_real32) * (dye(1:n, first + 1:last + 1) - here)
      end associate
    end do
  end subroutine advance

  ! All strips, on rank 0.
  function gathered(strip) result(whole)
    real(real32), intent(in), contiguous :: strip(:, :)
    real(real32) :: whole(n, n)
    integer :: starts(0:ranks), r
    starts = [(n * (r * n / ranks), r=0, ranks)]
    call MPI_Gatherv(strip, size(strip), MPI_REAL4, whole, starts(1:) - starts(:ranks - 1), &
                     starts, MPI_REAL4, 0, MPI_COMM_WORLD)
  end function gathered

end module tracer
