! Constants, handles and messages. The values are those of plait_core.h and plait_comm.h.
module plait_types
  use, intrinsic :: iso_c_binding, only: c_bool, c_double, c_int, c_null_ptr, c_ptr
  use plait_support, only: from_c
  implicit none (type, external)
  private
  public :: plait_last_error, plait_version

  integer(c_int), parameter, public :: &
    PLAIT_RESULT_SUCCESS = 0, PLAIT_RESULT_INVALID_USAGE = 1, PLAIT_RESULT_NOT_SUPPORTED = 2, &
    PLAIT_RESULT_INTERNAL_ERROR = 3, PLAIT_RESULT_CUDA_ERROR = 4, PLAIT_RESULT_MPI_ERROR = 5, &
    PLAIT_RESULT_NCCL_ERROR = 6, PLAIT_RESULT_MISMATCH = 7, PLAIT_RESULT_TIMEOUT = 8, &
    PLAIT_RESULT_PEER_LOST = 9, PLAIT_RESULT_INTERRUPTED = 10, PLAIT_RESULT_ABORTED = 11, &
    PLAIT_RESULT_UNAVAILABLE = 12, PLAIT_RESULT_SYSTEM_ERROR = 13, &
    PLAIT_RESULT_ENGINE_ERROR = 14, PLAIT_RESULT_CORRUPT_DATA = 15

  integer(c_int), parameter, public :: &
    PLAIT_FLOAT = -1, PLAIT_DOUBLE = -2, PLAIT_INT32 = -3, PLAIT_INT64 = -4, PLAIT_BOOL = -5, &
    PLAIT_INT8 = -6, PLAIT_INT16 = -7, PLAIT_COMPLEX64 = -15, PLAIT_COMPLEX128 = -16, &
    PLAIT_OPAQUE = -21

  integer(c_int), parameter, public :: &
    PLAIT_SUM = 0, PLAIT_AVG = 1, PLAIT_PRODUCT = 2, PLAIT_MIN = 3, PLAIT_MAX = 4, &
    PLAIT_BAND = 5, PLAIT_BOR = 6, PLAIT_BXOR = 7, PLAIT_PREMUL_SUM = 8

  integer(c_int), parameter, public :: PLAIT_DEVICE_CPU = -1, PLAIT_ANY_SOURCE = -1

  type, bind(C), public :: plait_tensor_list
    type(c_ptr) :: member = c_null_ptr
  end type plait_tensor_list

  type, bind(C), public :: plait_comm
    type(c_ptr) :: member = c_null_ptr
  end type plait_comm

  type, bind(C), public :: plait_work
    type(c_ptr) :: member = c_null_ptr
  end type plait_work

  type, bind(C), public :: plait_options
    real(c_double) :: timeout = 0  ! In seconds; 0 is the group's.
    real(c_double) :: factor = 0  ! For PLAIT_PREMUL_SUM.
    real(c_double) :: max_error = 0  ! Either bound compresses what crosses between hosts.
    real(c_double) :: rel_error = 0
    logical(c_bool) :: fast = .false.
  end type plait_options

  abstract interface
    function get_text() result(text) bind(C)
      import :: c_ptr
      implicit none (type, external)
      type(c_ptr) :: text
    end function get_text
  end interface

  procedure(get_text), bind(C, name="plait_last_error") :: c_last_error
  procedure(get_text), bind(C, name="plait_version") :: c_version

contains

  ! The message of this thread's latest failure.
  function plait_last_error() result(message)
    character(len=:), allocatable :: message
    call from_c(c_last_error(), message)
  end function plait_last_error

  function plait_version() result(version)
    character(len=:), allocatable :: version
    call from_c(c_version(), version)
  end function plait_version

end module plait_types
