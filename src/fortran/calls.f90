! Collectives and messages, on arrays of any rank, type and stride. calls.c has them.
!
! A call with `work` goes on using its arrays, and so goes straight to C. One without has a wrapper:
! see descriptors.h.
module plait_calls
  use, intrinsic :: iso_c_binding, only: c_int
  use plait_types, only: plait_comm, plait_options, plait_work
  implicit none (type, external)
  private
  public :: plait_barrier, plait_allreduce, plait_allreduce_in_place, plait_reduce, &
    plait_broadcast, plait_allgather, plait_gather, plait_scatter, plait_reduce_scatter, &
    plait_alltoall, plait_send, plait_recv

  ! In place of `work`, for a call that waits. It is never written.
  type(plait_work), bind(C, name="plait_fortran_no_work") :: no_work

  interface plait_allreduce
    procedure do_allreduce, start_allreduce
  end interface plait_allreduce

  interface plait_allreduce_in_place
    procedure do_allreduce_in_place, start_allreduce_in_place
  end interface plait_allreduce_in_place

  interface plait_reduce
    procedure do_reduce, start_reduce
  end interface plait_reduce

  interface plait_broadcast
    procedure do_broadcast, start_broadcast
  end interface plait_broadcast

  interface plait_allgather
    procedure do_allgather, start_allgather
  end interface plait_allgather

  interface plait_gather
    procedure do_gather, start_gather
  end interface plait_gather

  interface plait_scatter
    procedure do_scatter, start_scatter
  end interface plait_scatter

  interface plait_reduce_scatter
    procedure do_reduce_scatter, start_reduce_scatter
  end interface plait_reduce_scatter

  interface plait_alltoall
    procedure do_alltoall, start_alltoall
  end interface plait_alltoall

  interface plait_send
    procedure do_send, start_send
  end interface plait_send

  interface plait_recv
    procedure do_recv, start_recv
  end interface plait_recv

  interface
    function plait_barrier(comm, options, work) result(res) bind(C, name="plait_fortran_barrier")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(out), optional :: work
      integer(c_int) :: res
    end function plait_barrier

    function start_allreduce(comm, input, output, op, options, work) result(res) &
      bind(C, name="plait_fortran_allreduce")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: input(..)
      type(*), intent(inout), target :: output(..)
      integer(c_int), value :: op
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(inout) :: work
      integer(c_int) :: res
    end function start_allreduce

    function start_allreduce_in_place(comm, values, op, options, work) result(res) &
      bind(C, name="plait_fortran_allreduce_in_place")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(inout), target :: values(..)
      integer(c_int), value :: op
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(inout) :: work
      integer(c_int) :: res
    end function start_allreduce_in_place

    function start_reduce(comm, input, output, root, op, options, work) result(res) &
      bind(C, name="plait_fortran_reduce")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: input(..)
      type(*), intent(inout), target :: output(..)
      integer(c_int), value :: root, op
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(inout) :: work
      integer(c_int) :: res
    end function start_reduce

    function start_broadcast(comm, values, root, options, work) result(res) &
      bind(C, name="plait_fortran_broadcast")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(inout), target :: values(..)
      integer(c_int), value :: root
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(inout) :: work
      integer(c_int) :: res
    end function start_broadcast

    function start_allgather(comm, input, output, counts, options, work) result(res) &
      bind(C, name="plait_fortran_allgather")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: input(..)
      type(*), intent(inout), target :: output(..)
      type(*), intent(in), optional :: counts(..)
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(inout) :: work
      integer(c_int) :: res
    end function start_allgather

    function start_gather(comm, input, output, root, counts, options, work) result(res) &
      bind(C, name="plait_fortran_gather")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: input(..)
      type(*), intent(inout), target :: output(..)
      integer(c_int), value :: root
      type(*), intent(in), optional :: counts(..)
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(inout) :: work
      integer(c_int) :: res
    end function start_gather

    function start_scatter(comm, input, output, root, counts, options, work) result(res) &
      bind(C, name="plait_fortran_scatter")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: input(..)
      type(*), intent(inout), target :: output(..)
      integer(c_int), value :: root
      type(*), intent(in), optional :: counts(..)
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(inout) :: work
      integer(c_int) :: res
    end function start_scatter

    function start_reduce_scatter(comm, input, output, op, counts, options, work) result(res) &
      bind(C, name="plait_fortran_reduce_scatter")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: input(..)
      type(*), intent(inout), target :: output(..)
      integer(c_int), value :: op
      type(*), intent(in), optional :: counts(..)
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(inout) :: work
      integer(c_int) :: res
    end function start_reduce_scatter

    function start_alltoall(comm, input, output, input_counts, output_counts, options, work) &
      result(res) bind(C, name="plait_fortran_alltoall")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: input(..)
      type(*), intent(inout), target :: output(..)
      type(*), intent(in), optional :: input_counts(..), output_counts(..)
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(inout) :: work
      integer(c_int) :: res
    end function start_alltoall

    function start_send(comm, values, destination, tag, options, work) result(res) &
      bind(C, name="plait_fortran_send")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(in), target :: values(..)
      integer(c_int), value :: destination
      integer(c_int), intent(in), optional :: tag
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(inout) :: work
      integer(c_int) :: res
    end function start_send

    function start_recv(comm, values, source, tag, sender, options, work) result(res) &
      bind(C, name="plait_fortran_recv")
      import :: c_int, plait_comm, plait_options, plait_work
      implicit none (type, external)
      type(plait_comm), intent(in) :: comm
      type(*), intent(inout), target :: values(..)
      integer(c_int), value :: source
      integer(c_int), intent(in), optional :: tag
      integer(c_int), intent(out), optional :: sender
      type(plait_options), intent(in), optional :: options
      type(plait_work), intent(inout) :: work
      integer(c_int) :: res
    end function start_recv
  end interface

contains

  function do_allreduce(comm, input, output, op, options) result(res)
    type(plait_comm), intent(in) :: comm
    type(*), intent(in) :: input(..)
    type(*), intent(inout) :: output(..)
    integer(c_int), intent(in) :: op
    type(plait_options), intent(in), optional :: options
    integer(c_int) :: res
    res = start_allreduce(comm, input, output, op, options, no_work)
  end function do_allreduce

  function do_allreduce_in_place(comm, values, op, options) result(res)
    type(plait_comm), intent(in) :: comm
    type(*), intent(inout) :: values(..)
    integer(c_int), intent(in) :: op
    type(plait_options), intent(in), optional :: options
    integer(c_int) :: res
    res = start_allreduce_in_place(comm, values, op, options, no_work)
  end function do_allreduce_in_place

  function do_reduce(comm, input, output, root, op, options) result(res)
    type(plait_comm), intent(in) :: comm
    type(*), intent(in) :: input(..)
    type(*), intent(inout) :: output(..)
    integer(c_int), intent(in) :: root, op
    type(plait_options), intent(in), optional :: options
    integer(c_int) :: res
    res = start_reduce(comm, input, output, root, op, options, no_work)
  end function do_reduce

  function do_broadcast(comm, values, root, options) result(res)
    type(plait_comm), intent(in) :: comm
    type(*), intent(inout) :: values(..)
    integer(c_int), intent(in) :: root
    type(plait_options), intent(in), optional :: options
    integer(c_int) :: res
    res = start_broadcast(comm, values, root, options, no_work)
  end function do_broadcast

  function do_allgather(comm, input, output, counts, options) result(res)
    type(plait_comm), intent(in) :: comm
    type(*), intent(in) :: input(..)
    type(*), intent(inout) :: output(..)
    type(*), intent(in), optional :: counts(..)
    type(plait_options), intent(in), optional :: options
    integer(c_int) :: res
    res = start_allgather(comm, input, output, counts, options, no_work)
  end function do_allgather

  function do_gather(comm, input, output, root, counts, options) result(res)
    type(plait_comm), intent(in) :: comm
    type(*), intent(in) :: input(..)
    type(*), intent(inout) :: output(..)
    integer(c_int), intent(in) :: root
    type(*), intent(in), optional :: counts(..)
    type(plait_options), intent(in), optional :: options
    integer(c_int) :: res
    res = start_gather(comm, input, output, root, counts, options, no_work)
  end function do_gather

  function do_scatter(comm, input, output, root, counts, options) result(res)
    type(plait_comm), intent(in) :: comm
    type(*), intent(in) :: input(..)
    type(*), intent(inout) :: output(..)
    integer(c_int), intent(in) :: root
    type(*), intent(in), optional :: counts(..)
    type(plait_options), intent(in), optional :: options
    integer(c_int) :: res
    res = start_scatter(comm, input, output, root, counts, options, no_work)
  end function do_scatter

  function do_reduce_scatter(comm, input, output, op, counts, options) result(res)
    type(plait_comm), intent(in) :: comm
    type(*), intent(in) :: input(..)
    type(*), intent(inout) :: output(..)
    integer(c_int), intent(in) :: op
    type(*), intent(in), optional :: counts(..)
    type(plait_options), intent(in), optional :: options
    integer(c_int) :: res
    res = start_reduce_scatter(comm, input, output, op, counts, options, no_work)
  end function do_reduce_scatter

  function do_alltoall(comm, input, output, input_counts, output_counts, options) result(res)
    type(plait_comm), intent(in) :: comm
    type(*), intent(in) :: input(..)
    type(*), intent(inout) :: output(..)
    type(*), intent(in), optional :: input_counts(..), output_counts(..)
    type(plait_options), intent(in), optional :: options
    integer(c_int) :: res
    res = start_alltoall(comm, input, output, input_counts, output_counts, options, no_work)
  end function do_alltoall

  function do_send(comm, values, destination, tag, options) result(res)
    type(plait_comm), intent(in) :: comm
    type(*), intent(in) :: values(..)
    integer(c_int), intent(in) :: destination
    integer(c_int), intent(in), optional :: tag
    type(plait_options), intent(in), optional :: options
    integer(c_int) :: res
    res = start_send(comm, values, destination, tag, options, no_work)
  end function do_send

  function do_recv(comm, values, source, tag, sender, options) result(res)
    type(plait_comm), intent(in) :: comm
    type(*), intent(inout) :: values(..)
    integer(c_int), intent(in) :: source
    integer(c_int), intent(in), optional :: tag
    integer(c_int), intent(out), optional :: sender
    type(plait_options), intent(in), optional :: options
    integer(c_int) :: res
    res = start_recv(comm, values, source, tag, sender, options, no_work)
  end function do_recv

end module plait_calls
