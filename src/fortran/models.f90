! The life of a model: creation, state, files and its log.
module plait_models
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_float, c_int, c_int32_t, c_int64_t
  use, intrinsic :: iso_fortran_env, only: error_unit
  use plait_support, only: MPI_Comm, c_set_last_error, to_c, unpack_info, weights_info_t, &
    with_count, with_path
  use plait_types, only: PLAIT_RESULT_INVALID_USAGE, PLAIT_RESULT_SUCCESS, plait_comm
  implicit none (type, external)
  private
  public :: plait_create_model, plait_create_distributed_model, plait_destroy_model, &
    plait_save_model, plait_load_model, plait_save_checkpoint, plait_load_checkpoint, &
    plait_get_steps, plait_get_learning_rate, plait_set_learning_rate, plait_weights_count, &
    plait_weights_info, plait_wandb_log

  interface plait_create_distributed_model
    module procedure create_on_handle, create_on_f08, create_on_group
  end interface plait_create_distributed_model

  interface plait_load_checkpoint
    module procedure load_checkpoint_int64, load_checkpoint_int32
  end interface plait_load_checkpoint

  interface plait_set_learning_rate
    module procedure set_rate_real64, set_rate_real32
  end interface plait_set_learning_rate

  interface plait_get_learning_rate
    module procedure get_rate_real64, get_rate_real32
  end interface plait_get_learning_rate

  interface plait_wandb_log
    module procedure log_int32_at_int64, log_real32_at_int64, log_real64_at_int64, &
      log_int32_at_int32, log_real32_at_int32, log_real64_at_int32
  end interface plait_wandb_log

  procedure(with_path), bind(C, name="plait_save_model") :: c_save_model
  procedure(with_path), bind(C, name="plait_load_model") :: c_load_model
  procedure(with_path), bind(C, name="plait_save_checkpoint") :: c_save_checkpoint
  procedure(with_count), bind(C, name="plait_weights_count") :: c_weights_count

  interface
    function c_create(name, path, device) result(res) bind(C, name="plait_create_model")
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*), path(*)
      integer(c_int), value :: device
      integer(c_int) :: res
    end function c_create

    function c_create_on_mpi(name, path, handle, device) result(res) &
      bind(C, name="plait_create_distributed_model_F")
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*), path(*)
      integer(c_int), value :: handle, device
      integer(c_int) :: res
    end function c_create_on_mpi

    function c_create_on_comm(name, path, comm, device) result(res) &
      bind(C, name="plait_create_model_on_comm")
      import :: c_char, c_int, plait_comm
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*), path(*)
      type(plait_comm), value :: comm
      integer(c_int), value :: device
      integer(c_int) :: res
    end function c_create_on_comm

    function c_destroy(name) result(res) bind(C, name="plait_destroy_model")
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int) :: res
    end function c_destroy

    function c_load_checkpoint(name, path, train, inference) result(res) &
      bind(C, name="plait_load_checkpoint")
      import :: c_char, c_int, c_int64_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*), path(*)
      integer(c_int64_t), intent(inout), optional :: train, inference
      integer(c_int) :: res
    end function c_load_checkpoint

    function c_get_steps(name, train, inference) result(res) bind(C, name="plait_get_steps")
      import :: c_char, c_int, c_int64_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), intent(inout), optional :: train, inference
      integer(c_int) :: res
    end function c_get_steps

    function c_get_rate(name, rate) result(res) bind(C, name="plait_get_learning_rate")
      import :: c_char, c_double, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(inout) :: rate
      integer(c_int) :: res
    end function c_get_rate

    function c_set_rate(name, rate) result(res) bind(C, name="plait_set_learning_rate")
      import :: c_char, c_double, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: rate
      integer(c_int) :: res
    end function c_set_rate

    function c_weights_info(name, index, info) result(res) bind(C, name="plait_weights_info")
      import :: c_char, c_int, c_int64_t, weights_info_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), value :: index
      type(weights_info_t), intent(out) :: info
      integer(c_int) :: res
    end function c_weights_info

    function c_log(name, metric, step, val) result(res) bind(C, name="plait_wandb_log_double")
      import :: c_char, c_double, c_int, c_int64_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*), metric(*)
      integer(c_int64_t), value :: step
      real(c_double), value :: val
      integer(c_int) :: res
    end function c_log
  end interface

contains

  function plait_create_model(mname, fname, dev) result(res)
    character(len=*), intent(in) :: mname, fname
    integer(c_int), intent(in) :: dev
    integer(c_int) :: res
    res = c_create(to_c(mname), to_c(fname), dev)
  end function plait_create_model

  function create_on_handle(mname, fname, comm, dev) result(res)
    character(len=*), intent(in) :: mname, fname
    integer(c_int), intent(in) :: comm, dev
    integer(c_int) :: res
    res = c_create_on_mpi(to_c(mname), to_c(fname), comm, dev)
  end function create_on_handle

  function create_on_f08(mname, fname, comm, dev) result(res)
    character(len=*), intent(in) :: mname, fname
    type(MPI_Comm), intent(in) :: comm
    integer(c_int), intent(in) :: dev
    integer(c_int) :: res
    res = create_on_handle(mname, fname, comm%MPI_VAL, dev)
  end function create_on_f08

  function create_on_group(mname, fname, comm, dev) result(res)
    character(len=*), intent(in) :: mname, fname
    type(plait_comm), intent(in) :: comm
    integer(c_int), intent(in) :: dev
    integer(c_int) :: res
    res = c_create_on_comm(to_c(mname), to_c(fname), comm, dev)
  end function create_on_group

  function plait_destroy_model(mname) result(res)
    character(len=*), intent(in) :: mname
    integer(c_int) :: res
    res = c_destroy(to_c(mname))
  end function plait_destroy_model

  function plait_save_model(mname, fname) result(res)
    character(len=*), intent(in) :: mname, fname
    integer(c_int) :: res
    res = c_save_model(to_c(mname), to_c(fname))
  end function plait_save_model

  function plait_load_model(mname, fname) result(res)
    character(len=*), intent(in) :: mname, fname
    integer(c_int) :: res
    res = c_load_model(to_c(mname), to_c(fname))
  end function plait_load_model

  function plait_save_checkpoint(mname, checkpoint_dir) result(res)
    character(len=*), intent(in) :: mname, checkpoint_dir
    integer(c_int) :: res
    res = c_save_checkpoint(to_c(mname), to_c(checkpoint_dir))
  end function plait_save_checkpoint

  function load_checkpoint_int64(mname, checkpoint_dir, step_train, step_inference) result(res)
    character(len=*), intent(in) :: mname, checkpoint_dir
    integer(c_int64_t), intent(inout), optional :: step_train, step_inference
    integer(c_int) :: res
    res = c_load_checkpoint(to_c(mname), to_c(checkpoint_dir), step_train, step_inference)
  end function load_checkpoint_int64

  function load_checkpoint_int32(mname, checkpoint_dir, step_train, step_inference) result(res)
    character(len=*), intent(in) :: mname, checkpoint_dir
    integer(c_int32_t), intent(inout) :: step_train, step_inference
    integer(c_int) :: res
    character(len=*), parameter :: too_many = &
      "the checkpoint was loaded, but its steps do not fit in int32; pass int64 variables"
    integer(c_int64_t) :: train, inference
    res = load_checkpoint_int64(mname, checkpoint_dir, train, inference)
    if (res /= PLAIT_RESULT_SUCCESS) return
    if (max(train, inference) > huge(step_train)) then
      write (error_unit, "(2a)") "PLAIT::ERROR: ", too_many
      res = c_set_last_error(PLAIT_RESULT_INVALID_USAGE, to_c(too_many))
    else
      step_train = int(train, c_int32_t)
      step_inference = int(inference, c_int32_t)
    end if
  end function load_checkpoint_int32

  function plait_get_steps(mname, step_train, step_inference) result(res)
    character(len=*), intent(in) :: mname
    integer(c_int64_t), intent(inout), optional :: step_train, step_inference
    integer(c_int) :: res
    res = c_get_steps(to_c(mname), step_train, step_inference)
  end function plait_get_steps

  function set_rate_real64(mname, rate) result(res)
    character(len=*), intent(in) :: mname
    real(c_double), intent(in) :: rate
    integer(c_int) :: res
    res = c_set_rate(to_c(mname), rate)
  end function set_rate_real64

  function set_rate_real32(mname, rate) result(res)
    character(len=*), intent(in) :: mname
    real(c_float), intent(in) :: rate
    integer(c_int) :: res
    res = set_rate_real64(mname, real(rate, c_double))
  end function set_rate_real32

  function get_rate_real64(mname, rate) result(res)
    character(len=*), intent(in) :: mname
    real(c_double), intent(inout) :: rate
    integer(c_int) :: res
    res = c_get_rate(to_c(mname), rate)
  end function get_rate_real64

  function get_rate_real32(mname, rate) result(res)
    character(len=*), intent(in) :: mname
    real(c_float), intent(inout) :: rate
    integer(c_int) :: res
    real(c_double) :: wide
    res = get_rate_real64(mname, wide)
    if (res == PLAIT_RESULT_SUCCESS) rate = real(wide, c_float)
  end function get_rate_real32

  function plait_weights_count(mname, count) result(res)
    character(len=*), intent(in) :: mname
    integer(c_int), intent(out) :: count
    integer(c_int) :: res
    integer(c_int64_t) :: wide
    wide = 0
    res = c_weights_count(to_c(mname), wide)
    count = int(wide, c_int)
  end function plait_weights_count

  ! `index` counts from 1.
  function plait_weights_info(mname, index, wname, extents, dtype) result(res)
    character(len=*), intent(in) :: mname
    integer(c_int), intent(in) :: index
    character(len=:), allocatable, intent(out) :: wname
    integer(c_int64_t), allocatable, intent(out), optional :: extents(:)
    integer(c_int), intent(out), optional :: dtype
    integer(c_int) :: res
    type(weights_info_t) :: info
    res = c_weights_info(to_c(mname), int(index, c_int64_t) - 1, info)
    if (res == PLAIT_RESULT_SUCCESS) call unpack_info(info, wname, extents, dtype)
  end function plait_weights_info

  function log_int32_at_int64(mname, metric_name, step, val) result(res)
    character(len=*), intent(in) :: mname, metric_name
    integer(c_int64_t), intent(in) :: step
    integer(c_int32_t), intent(in) :: val
    integer(c_int) :: res
    res = c_log(to_c(mname), to_c(metric_name), step, real(val, c_double))
  end function log_int32_at_int64

  function log_real32_at_int64(mname, metric_name, step, val) result(res)
    character(len=*), intent(in) :: mname, metric_name
    integer(c_int64_t), intent(in) :: step
    real(c_float), intent(in) :: val
    integer(c_int) :: res
    res = c_log(to_c(mname), to_c(metric_name), step, real(val, c_double))
  end function log_real32_at_int64

  function log_real64_at_int64(mname, metric_name, step, val) result(res)
    character(len=*), intent(in) :: mname, metric_name
    integer(c_int64_t), intent(in) :: step
    real(c_double), intent(in) :: val
    integer(c_int) :: res
    res = c_log(to_c(mname), to_c(metric_name), step, val)
  end function log_real64_at_int64

  function log_int32_at_int32(mname, metric_name, step, val) result(res)
    character(len=*), intent(in) :: mname, metric_name
    integer(c_int32_t), intent(in) :: step, val
    integer(c_int) :: res
    res = c_log(to_c(mname), to_c(metric_name), int(step, c_int64_t), real(val, c_double))
  end function log_int32_at_int32

  function log_real32_at_int32(mname, metric_name, step, val) result(res)
    character(len=*), intent(in) :: mname, metric_name
    integer(c_int32_t), intent(in) :: step
    real(c_float), intent(in) :: val
    integer(c_int) :: res
    res = c_log(to_c(mname), to_c(metric_name), int(step, c_int64_t), real(val, c_double))
  end function log_real32_at_int32

  function log_real64_at_int32(mname, metric_name, step, val) result(res)
    character(len=*), intent(in) :: mname, metric_name
    integer(c_int32_t), intent(in) :: step
    real(c_double), intent(in) :: val
    integer(c_int) :: res
    res = c_log(to_c(mname), to_c(metric_name), int(step, c_int64_t), val)
  end function log_real64_at_int32

end module plait_models
