! What the parts of the module share, and programs do not see.
module plait_support
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_f_pointer, c_int, c_int64_t, &
    c_null_char, c_ptr, c_size_t
  implicit none (type, external)
  private
  public :: MPI_Comm, c_set_last_error, from_c, to_c, seconds, unpack_info, weights_info_t, &
    with_count, with_path

  ! By Fortran's rules for bind(C) types this is the type of mpi_f08, so no MPI is needed here.
  type, bind(C) :: MPI_Comm
    integer(c_int) :: MPI_VAL
  end type MPI_Comm

  type, bind(C) :: weights_info_t
    character(kind=c_char) :: name(1024)
    integer(c_int) :: dtype
    integer(c_int64_t) :: count
    integer(c_size_t) :: dim
    integer(c_int64_t) :: shape(15)
  end type weights_info_t

  abstract interface
    function with_path(name, path) result(res) bind(C)
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*), path(*)
      integer(c_int) :: res
    end function with_path

    function with_count(name, count) result(res) bind(C)
      import :: c_char, c_int, c_int64_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), intent(inout) :: count
      integer(c_int) :: res
    end function with_count
  end interface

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

  ! `extents` are in Fortran's order.
  subroutine unpack_info(info, wname, extents, dtype)
    type(weights_info_t), intent(in) :: info
    character(len=:), allocatable, intent(out) :: wname
    integer(c_int64_t), allocatable, intent(out), optional :: extents(:)
    integer(c_int), intent(out), optional :: dtype
    wname = transfer(info%name, repeat(" ", findloc(info%name, c_null_char, 1) - 1))
    if (present(extents)) extents = info%shape(info%dim:1:-1)
    if (present(dtype)) dtype = info%dtype
  end subroutine unpack_info

end module plait_support
