! Functions with the signatures of the C calls, which make those calls as a Fortran program does.
! They know one model, and the arrays of the benchmark: matrices, and real32 images.
module fortran_caller
  use, intrinsic :: iso_c_binding, only: c_double, c_f_pointer, c_float, c_int, c_int64_t, c_ptr, &
    c_size_t
  use plait, only: PLAIT_DOUBLE, plait_inference, plait_inference_multiarg, plait_tensor_list, &
    plait_train, plait_train_multiarg
  implicit none (type, external)
  private
  public :: fortran_train, fortran_inference, fortran_train_multiarg, fortran_inference_multiarg

  character(len=*), parameter :: model = "fortran"

contains

  function fortran_train(name, input, input_dim, input_shape, label, label_dim, label_shape, &
    loss, dtype, stream) result(res) bind(C)
    type(c_ptr), value :: name, input, label, loss, stream
    integer(c_size_t), value :: input_dim, label_dim
    integer(c_int64_t), intent(in) :: input_shape(input_dim), label_shape(label_dim)
    integer(c_int), value :: dtype
    integer(c_int) :: res
    real(c_float), pointer :: x(:, :), y(:, :), images(:, :, :, :), fields(:, :, :, :), loss32
    real(c_double), pointer :: x64(:, :), y64(:, :), loss64

    call c_f_pointer(loss, loss32)
    if (dtype == PLAIT_DOUBLE) then
      call c_f_pointer(input, x64, input_shape(2:1:-1))
      call c_f_pointer(label, y64, label_shape(2:1:-1))
      call c_f_pointer(loss, loss64)
      res = plait_train(model, x64, y64, loss64)
    else if (input_dim == 2) then
      call c_f_pointer(input, x, input_shape(2:1:-1))
      call c_f_pointer(label, y, label_shape(2:1:-1))
      res = plait_train(model, x, y, loss32)
    else
      call c_f_pointer(input, images, input_shape(4:1:-1))
      call c_f_pointer(label, fields, label_shape(4:1:-1))
      res = plait_train(model, images, fields, loss32)
    end if
  end function fortran_train

  function fortran_inference(name, input, input_dim, input_shape, output, output_dim, &
    output_shape, dtype, stream) result(res) bind(C)
    type(c_ptr), value :: name, input, output, stream
    integer(c_size_t), value :: input_dim, output_dim
    integer(c_int64_t), intent(in) :: input_shape(input_dim), output_shape(output_dim)
    integer(c_int), value :: dtype
    integer(c_int) :: res
    real(c_float), pointer :: x(:, :), y(:, :), images(:, :, :, :), fields(:, :, :, :)
    real(c_double), pointer :: x64(:, :), y64(:, :)

    if (dtype == PLAIT_DOUBLE) then
      call c_f_pointer(input, x64, input_shape(2:1:-1))
      call c_f_pointer(output, y64, output_shape(2:1:-1))
      res = plait_inference(model, x64, y64)
    else if (input_dim == 2) then
      call c_f_pointer(input, x, input_shape(2:1:-1))
      call c_f_pointer(output, y, output_shape(2:1:-1))
      res = plait_inference(model, x, y)
    else
      call c_f_pointer(input, images, input_shape(4:1:-1))
      call c_f_pointer(output, fields, output_shape(4:1:-1))
      res = plait_inference(model, images, fields)
    end if
  end function fortran_inference

  function fortran_train_multiarg(name, inputs, labels, loss, extra, stream) result(res) bind(C)
    type(c_ptr), value :: name, extra, stream
    type(plait_tensor_list), value :: inputs, labels
    real(c_float), intent(inout) :: loss
    integer(c_int) :: res

    res = plait_train_multiarg(model, inputs, labels, loss)
  end function fortran_train_multiarg

  function fortran_inference_multiarg(name, inputs, outputs, stream) result(res) bind(C)
    type(c_ptr), value :: name, stream
    type(plait_tensor_list), value :: inputs, outputs
    integer(c_int) :: res

    res = plait_inference_multiarg(model, inputs, outputs)
  end function fortran_inference_multiarg

end module fortran_caller
