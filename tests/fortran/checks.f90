module checks
  use plait, only: PLAIT_RESULT_INVALID_USAGE, PLAIT_RESULT_SUCCESS, plait_last_error
  implicit none (type, external)
  private
  public :: check, ok, refused

contains

  subroutine check(passed, what)
    logical, intent(in) :: passed
    character(len=*), intent(in) :: what
    if (passed) return
    print "(4a)", "failed: ", what, "; last error: ", plait_last_error()
    error stop
  end subroutine check

  subroutine ok(res)
    integer, intent(in) :: res
    call check(res == PLAIT_RESULT_SUCCESS, "a call")
  end subroutine ok

  subroutine refused(res, words)
    integer, intent(in) :: res
    character(len=*), intent(in) :: words
    call check(res == PLAIT_RESULT_INVALID_USAGE, "the code of " // words)
    call check(index(plait_last_error(), words) > 0, "the message " // words)
  end subroutine refused

end module checks
