! The procedures of learning that take arrays, of any rank, kind and stride. batches.c has them,
! and descriptors.h says why most have a wrapper here.
module plait_batches
  use, intrinsic :: iso_c_binding, only: c_char, c_int, c_int64_t
  use plait_types, only: plait_tensor_list
  implicit none (type, external)
  private
  public :: plait_train, plait_validate, plait_inference, plait_input_gradients, &
    plait_train_multiarg, plait_validate_multiarg, plait_inference_multiarg, &
    plait_input_gradients_multiarg, plait_tensor_list_create, plait_tensor_list_destroy, &
    plait_tensor_list_add_tensor, plait_read_weights, plait_write_weights

  ! No abstract interfaces: gfortran 12 passes no descriptors in a second call through one.
  interface
    function c_train(mname, input, label, loss_val, stream) result(res) &
      bind(C, name="plait_fortran_train")
      import :: c_char, c_int, c_int64_t
      implicit none (type, external)
      character(len=*, kind=c_char), intent(in) :: mname
      type(*), intent(in) :: input(..), label(..)
      type(*), intent(inout) :: loss_val(..)
      integer(c_int64_t), intent(in), optional :: stream
      integer(c_int) :: res
    end function c_train

    function c_validate(mname, input, label, loss_val, stream) result(res) &
      bind(C, name="plait_fortran_validate")
      import :: c_char, c_int, c_int64_t
      implicit none (type, external)
      character(len=*, kind=c_char), intent(in) :: mname
      type(*), intent(in) :: input(..), label(..)
      type(*), intent(inout) :: loss_val(..)
      integer(c_int64_t), intent(in), optional :: stream
      integer(c_int) :: res
    end function c_validate

    function plait_train_multiarg(mname, inputs, labels, loss_val, extra_loss_args, stream) &
      result(res) bind(C, name="plait_fortran_train_lists")
      import :: c_char, c_int, c_int64_t, plait_tensor_list
      implicit none (type, external)
      character(len=*, kind=c_char), intent(in) :: mname
      type(plait_tensor_list), intent(in) :: inputs, labels
      type(*), intent(inout) :: loss_val(..)
      type(plait_tensor_list), intent(in), optional :: extra_loss_args
      integer(c_int64_t), intent(in), optional :: stream
      integer(c_int) :: res
    end function plait_train_multiarg

    function plait_validate_multiarg(mname, inputs, labels, loss_val, extra_loss_args, stream) &
      result(res) bind(C, name="plait_fortran_validate_lists")
      import :: c_char, c_int, c_int64_t, plait_tensor_list
      implicit none (type, external)
      character(len=*, kind=c_char), intent(in) :: mname
      type(plait_tensor_list), intent(in) :: inputs, labels
      type(*), intent(inout) :: loss_val(..)
      type(plait_tensor_list), intent(in), optional :: extra_loss_args
      integer(c_int64_t), intent(in), optional :: stream
      integer(c_int) :: res
    end function plait_validate_multiarg

    function c_inference(mname, input, output, stream) result(res) &
      bind(C, name="plait_fortran_inference")
      import :: c_char, c_int, c_int64_t
      implicit none (type, external)
      character(len=*, kind=c_char), intent(in) :: mname
      type(*), intent(in) :: input(..)
      type(*), intent(inout) :: output(..)
      integer(c_int64_t), intent(in), optional :: stream
      integer(c_int) :: res
    end function c_inference

    function plait_inference_multiarg(mname, inputs, outputs, stream) result(res) &
      bind(C, name="plait_fortran_inference_lists")
      import :: c_char, c_int, c_int64_t, plait_tensor_list
      implicit none (type, external)
      character(len=*, kind=c_char), intent(in) :: mname
      type(plait_tensor_list), intent(in) :: inputs, outputs
      integer(c_int64_t), intent(in), optional :: stream
      integer(c_int) :: res
    end function plait_inference_multiarg

    function c_input_gradients(mname, input, gradient, weights, stream) result(res) &
      bind(C, name="plait_fortran_input_gradients")
      import :: c_char, c_int, c_int64_t
      implicit none (type, external)
      character(len=*, kind=c_char), intent(in) :: mname
      type(*), intent(in) :: input(..)
      type(*), intent(inout) :: gradient(..)
      type(*), intent(in), optional :: weights(..)
      integer(c_int64_t), intent(in), optional :: stream
      integer(c_int) :: res
    end function c_input_gradients

    function plait_input_gradients_multiarg(mname, inputs, gradients, weights, stream) &
      result(res) bind(C, name="plait_fortran_input_gradients_lists")
      import :: c_char, c_int, c_int64_t, plait_tensor_list
      implicit none (type, external)
      character(len=*, kind=c_char), intent(in) :: mname
      type(plait_tensor_list), intent(in) :: inputs, gradients
      type(plait_tensor_list), intent(in), optional :: weights
      integer(c_int64_t), intent(in), optional :: stream
      integer(c_int) :: res
    end function plait_input_gradients_multiarg

    function plait_tensor_list_create(tensor_list) result(res) bind(C)
      import :: c_int, plait_tensor_list
      implicit none (type, external)
      type(plait_tensor_list), intent(out) :: tensor_list
      integer(c_int) :: res
    end function plait_tensor_list_create

    function plait_tensor_list_destroy(tensor_list) result(res) bind(C)
      import :: c_int, plait_tensor_list
      implicit none (type, external)
      type(plait_tensor_list), value :: tensor_list
      integer(c_int) :: res
    end function plait_tensor_list_destroy

    ! The array has no intent: later calls may read or write it, and the compiler must expect both.
    function plait_tensor_list_add_tensor(tensor_list, data_arr) result(res) &
      bind(C, name="plait_fortran_tensor_list_add")
      import :: c_int, plait_tensor_list
      implicit none (type, external)
      type(plait_tensor_list), intent(in) :: tensor_list
      ! allow(missing-intent)
      type(*), target :: data_arr(..)
      integer(c_int) :: res
    end function plait_tensor_list_add_tensor

    function c_read_weights(mname, wname, values, stream) result(res) &
      bind(C, name="plait_fortran_read_weights")
      import :: c_char, c_int, c_int64_t
      implicit none (type, external)
      character(len=*, kind=c_char), intent(in) :: mname, wname
      type(*), intent(inout) :: values(..)
      integer(c_int64_t), intent(in), optional :: stream
      integer(c_int) :: res
    end function c_read_weights

    function c_write_weights(mname, wname, values, stream) result(res) &
      bind(C, name="plait_fortran_write_weights")
      import :: c_char, c_int, c_int64_t
      implicit none (type, external)
      character(len=*, kind=c_char), intent(in) :: mname, wname
      type(*), intent(in) :: values(..)
      integer(c_int64_t), intent(in), optional :: stream
      integer(c_int) :: res
    end function c_write_weights
  end interface

contains

  function plait_train(mname, input, label, loss_val, stream) result(res)
    character(len=*), intent(in) :: mname
    type(*), intent(in) :: input(..), label(..)
    type(*), intent(inout) :: loss_val(..)
    integer(c_int64_t), intent(in), optional :: stream
    integer(c_int) :: res
    res = c_train(mname, input, label, loss_val, stream)
  end function plait_train

  function plait_validate(mname, input, label, loss_val, stream) result(res)
    character(len=*), intent(in) :: mname
    type(*), intent(in) :: input(..), label(..)
    type(*), intent(inout) :: loss_val(..)
    integer(c_int64_t), intent(in), optional :: stream
    integer(c_int) :: res
    res = c_validate(mname, input, label, loss_val, stream)
  end function plait_validate

  function plait_inference(mname, input, output, stream) result(res)
    character(len=*), intent(in) :: mname
    type(*), intent(in) :: input(..)
    type(*), intent(inout) :: output(..)
    integer(c_int64_t), intent(in), optional :: stream
    integer(c_int) :: res
    res = c_inference(mname, input, output, stream)
  end function plait_inference

  function plait_input_gradients(mname, input, gradient, weights, stream) result(res)
    character(len=*), intent(in) :: mname
    type(*), intent(in) :: input(..)
    type(*), intent(inout) :: gradient(..)
    type(*), intent(in), optional :: weights(..)
    integer(c_int64_t), intent(in), optional :: stream
    integer(c_int) :: res
    res = c_input_gradients(mname, input, gradient, weights, stream)
  end function plait_input_gradients

  function plait_read_weights(mname, wname, values, stream) result(res)
    character(len=*), intent(in) :: mname, wname
    type(*), intent(inout) :: values(..)
    integer(c_int64_t), intent(in), optional :: stream
    integer(c_int) :: res
    res = c_read_weights(mname, wname, values, stream)
  end function plait_read_weights

  function plait_write_weights(mname, wname, values, stream) result(res)
    character(len=*), intent(in) :: mname, wname
    type(*), intent(in) :: values(..)
    integer(c_int64_t), intent(in), optional :: stream
    integer(c_int) :: res
    res = c_write_weights(mname, wname, values, stream)
  end function plait_write_weights

end module plait_batches
