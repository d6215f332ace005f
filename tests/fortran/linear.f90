! The model of linear.yaml with known weights, and what it gives on paper.
module linear
  use, intrinsic :: iso_fortran_env, only: real64
  use checks, only: check, ok
  use plait, only: PLAIT_DEVICE_CPU, plait_create_model, plait_read_weights, plait_write_weights
  implicit none (type, external)
  private
  public :: check_one_step, create, known_loss, known_output, set_known_weights

  real(real64), parameter, public :: &
    x(3, 4) = reshape([1, 2, 3, 0, -1, 2, -2, 1, 0, 3, 0, -1], [3, 4]), &
    y(2, 4) = reshape([1, 0, 4, -1, 2, 2, -1, 3], [2, 4]), &
    weight(3, 2) = reshape([1, -2, 3, 7, 5, -4], [3, 2]) / 10.0_real64, &
    bias(2) = [0.05_real64, -0.15_real64], &
    exact = 1e-13_real64, rough = 1e-5_real64

contains

  subroutine create()
    call ok(plait_create_model(mname="m", fname="linear.yaml", dev=PLAIT_DEVICE_CPU))
    call set_known_weights()
  end subroutine create

  subroutine set_known_weights()
    call ok(plait_write_weights("m", "fc0.weight", weight))
    call ok(plait_write_weights("m", "fc0.bias", bias))
  end subroutine set_known_weights

  pure function known_output()
    real(real64) :: known_output(2, 4)
    known_output = matmul(transpose(weight), x) + spread(bias, 2, 4)
  end function known_output

  pure real(real64) function known_loss()
    known_loss = sum((known_output() - y)**2) / size(y)
  end function known_loss

  subroutine check_one_step(loss, what)
    real(real64), intent(in) :: loss
    character(len=*), intent(in) :: what
    real(real64) :: found(3, 2), slope(3, 2)
    slope = 2 * matmul(x, transpose(known_output() - y)) / size(y)
    call ok(plait_read_weights("m", "fc0.weight", found))
    call check(all(abs(found - (weight - slope / 10)) < exact), "the weights after " // what)
    call check(abs(loss - known_loss()) < rough, "the loss of " // what)
  end subroutine check_one_step

end module linear
