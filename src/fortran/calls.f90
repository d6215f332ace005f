! Collectives and messages, on arrays of any rank, type and stride. calls.c has them.
!
! The arrays are targets, since a call with `work` goes on using them after it has returned.
module plait_calls
  use, intrinsic :: iso_c_binding, only: c_int
  use plait_types, only: plait_comm, plait_options, plait_work
  implicit none (type, external)
  private
  public :: plait_barrier, plait_allreduce, plait_allreduce_in_place, plait_reduce, &
    plait_broadcast, plait_allgather, plait_gather, plait_scatter, plait_reduce_scatter, &
    plait_alltoall, plait_send, plait_recv

  interface
    function plait_barrier(comm, options, work) result(res) bind(C, name="plait_fortran_barrier")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(out), optional :: work
      integer(c_int) :: res
    end function plait_barrier

    function plait_allreduce(comm, input, output, op, options, work) result(res) &
      bind(C, name="plait_fortran_allreduce")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: input(..)
      type(*), intent(inout), target :: output(..)
      integer(c_int), value :: op
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(out), optional :: work
      integer(c_int) :: res
    end function plait_allreduce

    function plait_allreduce_in_place(comm, values, op, options, work) result(res) &
      bind(C, name="plait_fortran_allreduce_in_place")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(inout), target :: values(..)
      integer(c_int), value :: op
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(out), optional :: work
      integer(c_int) :: res
    end function plait_allreduce_in_place

    function plait_reduce(comm, input, output, root, op, options, work) result(res) &
      bind(C, name="plait_fortran_reduce")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: input(..)
      type(*), intent(inout), target :: output(..)
      integer(c_int), value :: root, op
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(out), optional :: work
      integer(c_int) :: res
    end function plait_reduce

    function plait_broadcast(comm, values, root, options, work) result(res) &
      bind(C, name="plait_fortran_broadcast")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(inout), target :: values(..)
      integer(c_int), value :: root
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(out), optional :: work
      integer(c_int) :: res
    end function plait_broadcast

    function plait_allgather(comm, input, output, counts, options, work) result(res) &
      bind(C, name="plait_fortran_allgather")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: input(..)
      type(*), intent(inout), target :: output(..)
      type(*), intent(in), optional :: counts(..)
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(out), optional :: work
      integer(c_int) :: res
    end function plait_allgather

    function plait_gather(comm, input, output, root, counts, options, work) result(res) &
      bind(C, name="plait_fortran_gather")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: input(..)
      type(*), intent(inout), target :: output(..)
      integer(c_int), value :: root
      type(*), intent(in), optional :: counts(..)
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(out), optional :: work
      integer(c_int) :: res
    end function plait_gather

    function plait_scatter(comm, input, output, root, counts, options, work) result(res) &
      bind(C, name="plait_fortran_scatter")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: input(..)
      type(*), intent(inout), target :: output(..)
      integer(c_int), value :: root
      type(*), intent(in), optional :: counts(..)
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(out), optional :: work
      integer(c_int) :: res
    end function plait_scatter

    function plait_reduce_scatter(comm, input, output, op, counts, options, work) result(res) &
      bind(C, name="plait_fortran_reduce_scatter")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: input(..)
      type(*), intent(inout), target :: output(..)
      integer(c_int), value :: op
      type(*), intent(in), optional :: counts(..)
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(out), optional :: work
      integer(c_int) :: res
    end function plait_reduce_scatter

    function plait_alltoall(comm, input, output, input_counts, output_counts, options, &
      work) result(res) bind(C, name="plait_fortran_alltoall")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: input(..)
      type(*), intent(inout), target :: output(..)
      type(*), intent(in), optional :: input_counts(..), output_counts(..)
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(out), optional :: work
      integer(c_int) :: res
    end function plait_alltoall

    function plait_send(comm, values, destination, tag, options, work) result(res) &
      bind(C, name="plait_fortran_send")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: values(..)
      integer(c_int), value :: destination
      integer(c_int), intent(in), optional :: tag
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(out), optional :: work
      integer(c_int) :: res
    end function plait_send

    function plait_recv(comm, values, source, tag, sender, options, work) result(res) &
      bind(C, name="plait_fortran_recv")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(inout), target :: values(..)
      integer(c_int), value :: source
      integer(c_int), intent(in), optional :: tag
      integer(c_int), intent(out), optional :: sender
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(out), optional :: work
      integer(c_int) :: res
    end function plait_recv
  end interface

end module plait_calls
