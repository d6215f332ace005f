! Learning on one process, with the keywords that TorchFort's programs may use.
program learning
  use, intrinsic :: ieee_arithmetic, only: ieee_quiet_nan, ieee_value
  use checks, only: check, ok, refused
  use linear, only: check_one_step, create, exact, known_loss, known_output, rough, weight, x, y
  ! allow(use-all)
  use plait
  implicit none (type, external)

  type :: cell
    integer(c_int8_t) :: flag
    real(real64) :: value, result
  end type cell

  call kinds_and_ranks()
  call sections()
  call lists()
  call lists_of_local_arrays()
  call mistakes()
  call files()
  call seeds()
  call state()
  print "(2a)", "passed with Plait ", plait_version()

contains

  subroutine kinds_and_ranks()
    character(len=300) :: padded
    real(real32) :: narrow(2, 4), loss32
    real(real64) :: one(2), deep(1, 1, 1, 1, 1, 1, 1, 2, 4), loss
    padded = "m"
    call create()
    call ok(plait_inference(mname=padded, input=real(x, real32), output=narrow, stream=0_int64))
    call check(all(abs(narrow - known_output()) < rough), "real32")
    call ok(plait_inference("m", x(:, 1), one))
    call check(all(abs(one - reshape(known_output(), [2])) < exact), "one sample")
    call ok(plait_inference("m", reshape(int(x, int64), [1, 3, 1, 1, 1, 1, 4]), deep))
    call check(all(abs(reshape(deep, [2, 4]) - known_output()) < exact), "integers of rank 7")
    call ok(plait_validate("m", int(x, int32), y, loss))
    call check(abs(loss - known_loss()) < exact, "validation")
    call ok(plait_train(mname="m", input=x, label=y, loss_val=loss, stream=0_int64))
    call check_one_step(loss, "real64")
    call create()
    call ok(plait_train("m", real(x, real32), real(y, real32), loss32))
    call check(abs(loss32 - known_loss()) < rough, "the loss in real32")
  end subroutine kinds_and_ranks

  subroutine sections()
    real(real64), allocatable :: halo(:, :)
    real(real64) :: wide(4, 4), loss
    type(cell), allocatable :: cells(:, :)
    allocate (halo(-1:3, 0:8), source=99.0_real64)
    allocate (cells(2, 4), source=cell(1_c_int8_t, 0, 0))
    halo(2:0:-1, 1:7:2) = x
    cells%value = y
    wide = 99
    call create()
    call ok(plait_inference("m", halo(2:0:-1, 1:7:2), wide(::2, 4:1:-1)))
    call check(all(abs(wide(::2, 4:1:-1) - known_output()) < exact), "a strided output")
    call check(all(wide(2::2, :) > 98), "the gaps of a strided output")
    call ok(plait_inference("m", x, cells%result))
    call check(all(abs(cells%result - known_output()) < exact), "a component as output")
    call ok(plait_train("m", halo(2:0:-1, 1:7:2), cells%value, loss))
    call check_one_step(loss, "sections")
    call check(all(cells%flag == 1), "an allocatable array whose components were passed")
  end subroutine sections

  ! The arrays get their values only after they were added, so a temporary copy would show.
  subroutine lists()
    type(plait_tensor_list) :: inputs, labels, outputs, none
    integer(int32), target :: padded(5, 8)
    type(cell), allocatable, target :: cells(:, :)
    real(real32) :: loss
    padded = 0
    allocate (cells(2, 4), source=cell(1_c_int8_t, 0, 0))
    call ok(plait_tensor_list_create(tensor_list=inputs))
    call ok(plait_tensor_list_create(labels))
    call ok(plait_tensor_list_create(outputs))
    call ok(plait_tensor_list_create(none))
    call ok(plait_tensor_list_add_tensor(tensor_list=inputs, data_arr=padded(2:4, 8:1:-2)))
    call ok(plait_tensor_list_add_tensor(labels, cells(:, :)%value))
    call ok(plait_tensor_list_add_tensor(outputs, cells(:, :)%result))
    padded(2:4, 8:1:-2) = int(x)
    cells%value = y
    call create()
    call ok(plait_inference_multiarg(mname="m", inputs=inputs, outputs=outputs, stream=0_int64))
    call check(all(abs(cells%result - known_output()) < exact), "a component in a list")
    call ok(plait_validate_multiarg("m", inputs, labels, loss))
    call check(abs(loss - known_loss()) < rough, "validation on lists")
    call ok(plait_train_multiarg(mname="m", inputs=inputs, labels=labels, loss_val=loss, &
                                 extra_loss_args=none, stream=0_int64))
    call check_one_step(real(loss, real64), "sections in lists")
    call refused(plait_train_multiarg("m", inputs, labels, loss, labels), "1 extra arguments")
    call ok(plait_tensor_list_destroy(tensor_list=inputs))
    call refused(plait_train_multiarg("m", inputs, labels, loss), "destroyed")
  end subroutine lists

  ! Programs written for TorchFort leave out `target`.
  subroutine lists_of_local_arrays()
    type(plait_tensor_list) :: inputs, outputs, gradients
    real(real64) :: input(3, 4), gradient(3, 4)
    real(real64), allocatable :: output(:, :)
    allocate (output(2, 4))
    call ok(plait_tensor_list_create(inputs))
    call ok(plait_tensor_list_create(outputs))
    call ok(plait_tensor_list_create(gradients))
    call ok(plait_tensor_list_add_tensor(inputs, input))
    call ok(plait_tensor_list_add_tensor(outputs, output))
    call ok(plait_tensor_list_add_tensor(gradients, gradient))
    call create()
    input = x
    output(:, :) = 0
    call ok(plait_inference_multiarg("m", inputs, outputs))
    call check(all(abs(output - known_output()) < exact), "arrays that are no targets")
    call ok(plait_input_gradients_multiarg("m", inputs, gradients))
    call check(all(abs(gradient - spread(sum(weight, 2), 2, 4)) < exact), "gradients in a list")
    call ok(plait_input_gradients("m", x, gradient, weights=y))
    call check(all(abs(gradient - matmul(weight, y)) < exact), "weighted gradients")
  end subroutine lists_of_local_arrays

  subroutine mistakes()
    type(plait_tensor_list) :: never_created
    real(real64) :: spoilt(3, 4), loss, losses(2)
    logical :: flags(3, 4)
    integer :: whole, last
    spoilt = x
    spoilt(2, 2) = ieee_value(loss, ieee_quiet_nan)
    flags = .true.
    last = -5
    call create()
    call refused(plait_train("m", x, y(:, :3), loss), &
                 "(2, 3), but the network's output has the shape (2, 4)")
    call refused(plait_train("m", x, transpose(y), loss), "(4, 2)")
    call refused(plait_train("m", transpose(x), y, loss), "the last index counts the samples")
    call refused(plait_train("m", spoilt, y, loss), "not finite")
    call refused(plait_train("m", spoilt(:, 3:last), y(:, 1:0), loss), "empty")
    call refused(plait_train("m", x, y, whole), "loss_val has the type int32")
    call refused(plait_train("m", x, y, losses), "one writable number")
    call check(plait_train("m", flags, y, loss) == PLAIT_RESULT_NOT_SUPPORTED, "logicals")
    call refused(plait_train("", x, y, loss), "no model named ''")
    call refused(plait_train(repeat("m", 10000), x, y, loss), "no model named")
    call refused(plait_tensor_list_add_tensor(never_created, spoilt), "tensor_list")
    call refused(plait_create_model("m", "absent.yaml", PLAIT_DEVICE_CPU), "absent.yaml")
    call ok(plait_train("m", x, y, loss))
    call check_one_step(loss, "mistakes")
  end subroutine mistakes

  subroutine files()
    character(len=64) :: folder
    real(real64) :: loss, output(2, 4)
    integer(int32) :: train32, inference32
    integer(int64) :: train64, inference64
    folder = "saved/checkpoint"
    call create()
    call ok(plait_train("m", x, y, loss))
    call ok(plait_inference("m", x, output))
    call ok(plait_inference("m", x, output))
    call ok(plait_save_checkpoint(mname="m", checkpoint_dir=folder))
    call ok(plait_save_model(mname="m", fname="model.pt  "))
    call create()
    call ok(plait_load_model(mname="m", fname="model.pt"))
    call check_one_step(loss, "load_model")
    call create()
    call ok(plait_load_checkpoint(mname="m", checkpoint_dir=folder, step_train=train32, &
                                  step_inference=inference32))
    call check_one_step(loss, "load_checkpoint")
    call ok(plait_load_checkpoint("m", "saved/checkpoint"))
    call ok(plait_load_checkpoint("m", folder, train64, inference64))
    call check(all([train32, inference32] == [1, 2]), "int32 steps")
    call check(all([train64, inference64] == [1, 2]), "int64 steps")
    call ok(plait_train("m", x, y, loss))
    call ok(plait_get_steps("m", step_train=train64))
    call check(train64 == 2, "get_steps")
  end subroutine files

  subroutine seeds()
    real(real32) :: drawn(2, 3)
    integer :: i
    do i = 1, 3
      call ok(plait_set_manual_seed(seed=min(i, 2)))
      call ok(plait_create_model("m", "linear.yaml", PLAIT_DEVICE_CPU))
      call ok(plait_read_weights("m", "fc0.bias", drawn(:, i)))
    end do
    call check(norm2(drawn(:, 1) - drawn(:, 2)) > 0, "another seed")
    call check(norm2(drawn(:, 2) - drawn(:, 3)) <= 0, "the same seed")
  end subroutine seeds

  ! test_fortran.py reads the log.
  subroutine state()
    character(len=:), allocatable :: name
    integer(int64), allocatable :: extents(:)
    real(real32) :: rate32
    real(real64) :: rate64
    integer :: number, dtype
    call ok(plait_set_cuda_manual_seed(seed=3))
    call ok(plait_set_cudnn_benchmark(flag=.true.))
    call ok(plait_set_cuda_allow_tf32(flag=.false.))
    call ok(plait_set_threads(3))
    call ok(plait_get_threads(number))
    call check(number == 3, "threads")
    call create()
    call ok(plait_set_learning_rate("m", 0.25_real32))
    call ok(plait_get_learning_rate("m", rate64))
    call ok(plait_set_learning_rate("m", 2 * rate64))
    call ok(plait_get_learning_rate("m", rate32))
    call check(abs(rate32 - 0.5_real32) < exact, "the learning rate")
    call ok(plait_weights_count("m", number))
    call ok(plait_weights_info("m", 1, name, extents, dtype))
    call check(number == 2 .and. name == "fc0.weight" .and. dtype == PLAIT_DOUBLE, "weights_info")
    call check(all(extents == [3, 2]), "the extents of weights")
    call ok(plait_wandb_log(mname="m", metric_name="probe ", step=1_int64, val=1_int32))
    call ok(plait_wandb_log("m", "probe", 2_int64, 2.0_real32))
    call ok(plait_wandb_log("m", "probe", 3_int64, 3.0_real64))
    call ok(plait_wandb_log("m", "probe", 4, 4))
    call ok(plait_wandb_log("m", "probe", 5, 5.0_real32))
    call ok(plait_wandb_log("m", "probe", 6, 6.0_real64))
    call ok(plait_destroy_model("m"))
    call refused(plait_get_learning_rate("m", rate64), "no model named 'm'")
  end subroutine state

end program learning
