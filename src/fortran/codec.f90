! Error-bounded and lossless compression of arrays of any rank, type and stride.
module plait_codec
  use, intrinsic :: iso_c_binding, only: c_bool, c_double, c_int, c_int8_t, c_int32_t, &
    c_int64_t, c_size_t
  use plait_support, only: c_set_last_error, to_c
  use plait_types, only: PLAIT_RESULT_SUCCESS, PLAIT_RESULT_SYSTEM_ERROR
  implicit none (type, external)
  private
  public :: plait_compress, plait_decompress, plait_compressed_info

  type, bind(C) :: compression_t
    real(c_double) :: max_error = 0, rel_error = 0
    logical(c_bool) :: fast = .false.
    integer(c_int) :: threads = 0
  end type compression_t

  type, bind(C) :: compressed_info_t
    integer(c_int) :: dtype
    integer(c_int32_t) :: element_bytes
    integer(c_int64_t) :: count
    integer(c_size_t) :: dim
    integer(c_int64_t) :: shape(64)
    real(c_double) :: max_error
  end type compressed_info_t

  interface
    ! With `first`, it fills `values` with the elements from that one on, counted from 1.
    function c_decompress(stream, values, first, threads) result(res) &
      bind(C, name="plait_fortran_decompress")
      import :: c_int, c_int64_t, c_int8_t
      implicit none (type, external)
      integer(c_int8_t), intent(in), contiguous :: stream(:)
      type(*), intent(inout) :: values(..)
      integer(c_int64_t), intent(in), optional :: first
      integer(c_int), intent(in), optional :: threads
      integer(c_int) :: res
    end function c_decompress

    function c_max_bytes(values, capacity) result(res) &
      bind(C, name="plait_fortran_max_compressed_bytes")
      import :: c_int, c_size_t
      implicit none (type, external)
      type(*), intent(in) :: values(..)
      integer(c_size_t), intent(out) :: capacity
      integer(c_int) :: res
    end function c_max_bytes

    function c_compress(values, how, stream, capacity, bytes) result(res) &
      bind(C, name="plait_fortran_compress")
      import :: c_int, c_int8_t, c_size_t, compression_t
      implicit none (type, external)
      type(*), intent(in) :: values(..)
      type(compression_t), intent(in) :: how
      integer(c_int8_t), intent(out) :: stream(*)
      integer(c_size_t), value :: capacity
      integer(c_size_t), intent(out) :: bytes
      integer(c_int) :: res
    end function c_compress

    function c_info(stream, bytes, info) result(res) bind(C, name="plait_compressed_info")
      import :: c_int, c_int8_t, c_size_t, compressed_info_t
      implicit none (type, external)
      integer(c_int8_t), intent(in) :: stream(*)
      integer(c_size_t), value :: bytes
      type(compressed_info_t), intent(out) :: info
      integer(c_int) :: res
    end function c_info
  end interface

contains

  ! Lossless without a bound.
  function plait_compress(values, stream, max_error, rel_error, fast, threads) result(res)
    type(*), intent(in) :: values(..)
    integer(c_int8_t), allocatable, intent(out) :: stream(:)
    real(c_double), intent(in), optional :: max_error, rel_error
    logical, intent(in), optional :: fast
    integer(c_int), intent(in), optional :: threads
    integer(c_int) :: res
    type(compression_t) :: how
    integer(c_int8_t), allocatable :: room(:)
    integer(c_size_t) :: capacity, bytes
    integer :: status
    if (present(max_error)) how%max_error = max_error
    if (present(rel_error)) how%rel_error = rel_error
    if (present(fast)) how%fast = logical(fast, c_bool)
    if (present(threads)) how%threads = threads
    res = c_max_bytes(values, capacity)
    if (res /= PLAIT_RESULT_SUCCESS) return
    allocate (room(capacity), stat=status)
    if (status == 0) then
      res = c_compress(values, how, room, capacity, bytes)
      if (res /= PLAIT_RESULT_SUCCESS) return
      allocate (stream, source=room(:bytes), stat=status)
    end if
    if (status /= 0) res = c_set_last_error(PLAIT_RESULT_SYSTEM_ERROR, to_c("out of memory"))
  end function plait_compress

  ! `extents` are in Fortran's order.
  function plait_compressed_info(stream, extents, dtype, max_error) result(res)
    integer(c_int8_t), intent(in), contiguous :: stream(:)
    integer(c_int64_t), allocatable, intent(out), optional :: extents(:)
    integer(c_int), intent(out), optional :: dtype
    real(c_double), intent(out), optional :: max_error
    integer(c_int) :: res
    type(compressed_info_t) :: info
    res = c_info(stream, size(stream, kind=c_size_t), info)
    if (res /= PLAIT_RESULT_SUCCESS) return
    if (present(extents)) extents = info%shape(info%dim:1:-1)
    if (present(dtype)) dtype = info%dtype
    if (present(max_error)) max_error = info%max_error
  end function plait_compressed_info

  function plait_decompress(stream, values, first, threads) result(res)
    integer(c_int8_t), intent(in), contiguous :: stream(:)
    type(*), intent(inout) :: values(..)
    integer(c_int64_t), intent(in), optional :: first
    integer(c_int), intent(in), optional :: threads
    integer(c_int) :: res
    res = c_decompress(stream, values, first, threads)
  end function plait_decompress

end module plait_codec
