! The Kuramoto-Sivashinsky equation, u_t + u u_x + u_xx + u_xxxx = f, on a periodic line. Left
! alone it is chaotic. A row of jets makes the force f.
module flame
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none (type, external)
  private
  public :: advance, around_jets, ignite

  integer, parameter, public :: jets = 16, cells_per_jet = 4, cells = jets * cells_per_jet
  real(real64), parameter, public :: dx = 0.7_real64, time_per_action = 0.25_real64

  integer, parameter :: substeps = 16
  real(real64), parameter :: dt = time_per_action / substeps
  real(real64), parameter :: profile(cells_per_jet) = [0.5, 1.0, 1.0, 0.5]

contains

  ! Noise, and enough time for chaos to grow from it.
  subroutine ignite(u)
    real(real64), intent(out) :: u(cells)
    integer :: step
    call random_number(u)
    u = 2 * (u - sum(u) / cells)
    do step = 1, 100
      call advance(u, spread(0.0_real64, 1, jets))
    end do
  end subroutine ignite

  pure subroutine advance(u, strengths)
    real(real64), intent(inout) :: u(cells)
    real(real64), intent(in) :: strengths(jets)
    real(real64) :: force(cells)
    integer :: jet, step
    force = [(strengths(jet) * profile, jet=1, jets)]
    do step = 1, substeps
      u = u + dt * (force + slope(u + dt / 2 * (force + slope(u))))
    end do
  end subroutine advance

  ! The advection is written so that it conserves energy.
  pure function slope(u)
    real(real64), intent(in) :: u(cells)
    real(real64) :: slope(cells), left(cells), right(cells), bend(cells)
    left = cshift(u, -1)
    right = cshift(u, 1)
    bend = (left - 2 * u + right) / dx**2
    slope = -(left + u + right) * (right - left) / (6 * dx) - bend &
      - (cshift(bend, -1) - 2 * bend + cshift(bend, 1)) / dx**2
  end function slope

  ! For each jet, its own cells and those of its two neighbours.
  pure function around_jets(u) result(windows)
    real(real64), intent(in) :: u(cells)
    real(real64) :: windows(3 * cells_per_jet, jets)
    integer :: i, jet
    do concurrent (i=1:3 * cells_per_jet, jet=1:jets)
      windows(i, jet) = u(modulo((jet - 2) * cells_per_jet + i - 1, cells) + 1)
    end do
  end function around_jets

end module flame
