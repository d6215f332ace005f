! Making and ending groups, and waiting for their calls.
module plait_groups
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_double, c_int
  use plait_support, only: MPI_Comm, seconds, to_c
  use plait_types, only: PLAIT_RESULT_SUCCESS, plait_comm, plait_work
  implicit none (type, external)
  private
  public :: plait_comm_from_environment, plait_comm_from_mpi, plait_comm_split, plait_comm_rank, &
    plait_comm_size, plait_comm_set_timeout, plait_comm_status, plait_comm_abort, &
    plait_comm_close, plait_comm_destroy, plait_work_wait, plait_work_test, plait_work_source, &
    plait_work_destroy

  interface plait_comm_from_mpi
    module procedure from_handle, from_f08
  end interface plait_comm_from_mpi

  interface
    function plait_comm_split(comm, color, key, group) result(res) bind(C)
      import :: c_int, plait_comm
      implicit none (type, external)
      type(plait_comm), value :: comm
      integer(c_int), value :: color, key
      type(plait_comm), intent(out) :: group
      integer(c_int) :: res
    end function plait_comm_split

    function plait_comm_rank(comm, rank) result(res) bind(C)
      import :: c_int, plait_comm
      implicit none (type, external)
      type(plait_comm), value :: comm
      integer(c_int), intent(out) :: rank
      integer(c_int) :: res
    end function plait_comm_rank

    function plait_comm_size(comm, size) result(res) bind(C)
      import :: c_int, plait_comm
      implicit none (type, external)
      type(plait_comm), value :: comm
      integer(c_int), intent(out) :: size
      integer(c_int) :: res
    end function plait_comm_size

    function plait_comm_set_timeout(comm, timeout) result(res) bind(C)
      import :: c_double, c_int, plait_comm
      implicit none (type, external)
      type(plait_comm), value :: comm
      real(c_double), value :: timeout
      integer(c_int) :: res
    end function plait_comm_set_timeout

    function plait_comm_status(comm) result(res) bind(C)
      import :: c_int, plait_comm
      implicit none (type, external)
      type(plait_comm), value :: comm
      integer(c_int) :: res
    end function plait_comm_status

    function plait_comm_close(comm) result(res) bind(C)
      import :: c_int, plait_comm
      implicit none (type, external)
      type(plait_comm), value :: comm
      integer(c_int) :: res
    end function plait_comm_close

    function plait_work_source(work, sender) result(res) bind(C)
      import :: c_int, plait_work
      implicit none (type, external)
      type(plait_work), value :: work
      integer(c_int), intent(out) :: sender
      integer(c_int) :: res
    end function plait_work_source

    function c_from_environment(timeout, comm) result(res) &
      bind(C, name="plait_comm_from_environment")
      import :: c_double, c_int, plait_comm
      implicit none (type, external)
      real(c_double), value :: timeout
      type(plait_comm), intent(out) :: comm
      integer(c_int) :: res
    end function c_from_environment

    function c_from_mpi(handle, timeout, comm) result(res) bind(C, name="plait_comm_from_mpi_F")
      import :: c_double, c_int, plait_comm
      implicit none (type, external)
      integer(c_int), value :: handle
      real(c_double), value :: timeout
      type(plait_comm), intent(out) :: comm
      integer(c_int) :: res
    end function c_from_mpi

    function c_abort(comm, reason) result(res) bind(C, name="plait_comm_abort")
      import :: c_char, c_int, plait_comm
      implicit none (type, external)
      type(plait_comm), value :: comm
      character(kind=c_char), intent(in) :: reason(*)
      integer(c_int) :: res
    end function c_abort

    subroutine c_comm_destroy(comm) bind(C, name="plait_comm_destroy")
      import :: plait_comm
      implicit none (type, external)
      type(plait_comm), value :: comm
    end subroutine c_comm_destroy

    function c_wait(work, timeout) result(res) bind(C, name="plait_work_wait")
      import :: c_double, c_int, plait_work
      implicit none (type, external)
      type(plait_work), value :: work
      real(c_double), value :: timeout
      integer(c_int) :: res
    end function c_wait

    function c_test(work, done) result(res) bind(C, name="plait_work_test")
      import :: c_bool, c_int, plait_work
      implicit none (type, external)
      type(plait_work), value :: work
      logical(c_bool), intent(inout) :: done
      integer(c_int) :: res
    end function c_test

    subroutine c_work_destroy(work) bind(C, name="plait_work_destroy")
      import :: plait_work
      implicit none (type, external)
      type(plait_work), value :: work
    end subroutine c_work_destroy
  end interface

contains

  function plait_comm_from_environment(comm, timeout) result(res)
    type(plait_comm), intent(out) :: comm
    real(c_double), intent(in), optional :: timeout
    integer(c_int) :: res
    res = c_from_environment(seconds(timeout), comm)
  end function plait_comm_from_environment

  function from_handle(mpi, comm, timeout) result(res)
    integer(c_int), intent(in) :: mpi
    type(plait_comm), intent(out) :: comm
    real(c_double), intent(in), optional :: timeout
    integer(c_int) :: res
    res = c_from_mpi(mpi, seconds(timeout), comm)
  end function from_handle

  function from_f08(mpi, comm, timeout) result(res)
    type(MPI_Comm), intent(in) :: mpi
    type(plait_comm), intent(out) :: comm
    real(c_double), intent(in), optional :: timeout
    integer(c_int) :: res
    res = from_handle(mpi%MPI_VAL, comm, timeout)
  end function from_f08

  function plait_comm_abort(comm, reason) result(res)
    type(plait_comm), intent(in) :: comm
    character(len=*), intent(in) :: reason
    integer(c_int) :: res
    res = c_abort(comm, to_c(reason))
  end function plait_comm_abort

  function plait_comm_destroy(comm) result(res)
    type(plait_comm), intent(inout) :: comm
    integer(c_int) :: res
    call c_comm_destroy(comm)
    comm = plait_comm()
    res = PLAIT_RESULT_SUCCESS
  end function plait_comm_destroy

  function plait_work_wait(work, timeout) result(res)
    type(plait_work), intent(in) :: work
    real(c_double), intent(in), optional :: timeout
    integer(c_int) :: res
    res = c_wait(work, seconds(timeout))
  end function plait_work_wait

  function plait_work_test(work, done) result(res)
    type(plait_work), intent(in) :: work
    logical, intent(out) :: done
    integer(c_int) :: res
    logical(c_bool) :: finished
    finished = .false.
    res = c_test(work, finished)
    done = finished
  end function plait_work_test

  function plait_work_destroy(work) result(res)
    type(plait_work), intent(inout) :: work
    integer(c_int) :: res
    call c_work_destroy(work)
    work = plait_work()
    res = PLAIT_RESULT_SUCCESS
  end function plait_work_destroy

end module plait_groups
