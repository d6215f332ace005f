! What the parts of the module share, and programs do not see.
module plait_support
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_f_pointer, c_int, c_null_char, &
    c_ptr, c_size_t
  implicit none (type, external)
  private
  public :: MPI_Comm, c_set_last_error, from_c, to_c, seconds

  ! By Fortran's rules for bind(C) types this is the type of mpi_f08, so no MPI is needed here.
  type, bind(C) :: MPI_Comm
    integer(c_int) :: MPI_VAL
  end type MPI_Comm

  interface
    function strlen(text) result(length) bind(C)
      import :: c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: text
      integer(c_size_t) :: length
    end function strlen

    function c_set_last_error(code, message) result(res) bind(C, name="plait_set_last_error")
      import :: c_char, c_int
      implicit none (type, external)
      integer(c_int), value :: code
      character(kind=c_char), intent(in) :: message(*)
      integer(c_int) :: res
    end function c_set_last_error
  end interface

contains

  pure function to_c(text) result(terminated)
    character(len=*), intent(in) :: text
    character(len=len_trim(text) + 1, kind=c_char) :: terminated
    terminated = trim(text) // c_null_char
  end function to_c

  ! No function: gfortran keeps the length of such a result in a variable that threads share.
  subroutine from_c(address, text)
    type(c_ptr), intent(in) :: address
    character(len=:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: characters(:)
    call c_f_pointer(address, characters, [strlen(address)])
    text = transfer(characters, repeat(" ", size(characters)))
  end subroutine from_c

  ! A timeout as C takes it, where 0 is the default.
  pure function seconds(timeout)
    real(c_double), intent(in), optional :: timeout
    real(c_double) :: seconds
    seconds = 0
    if (present(timeout)) seconds = timeout
  end function seconds

end module plait_support
