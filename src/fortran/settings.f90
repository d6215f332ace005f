! The learner's settings for the whole process.
module plait_settings
  use, intrinsic :: iso_c_binding, only: c_bool, c_int
  implicit none (type, external)
  private
  public :: plait_set_manual_seed, plait_set_cuda_manual_seed, plait_set_cudnn_benchmark, &
    plait_set_cuda_allow_tf32, plait_set_threads, plait_get_threads

  abstract interface
    function set_flag(flag) result(res) bind(C)
      import :: c_bool, c_int
      implicit none (type, external)
      logical(c_bool), value :: flag
      integer(c_int) :: res
    end function set_flag
  end interface

  procedure(set_flag), bind(C, name="plait_set_cudnn_benchmark") :: c_set_cudnn_benchmark
  procedure(set_flag), bind(C, name="plait_set_cuda_allow_tf32") :: c_set_cuda_allow_tf32

  interface
    function plait_set_manual_seed(seed) result(res) bind(C)
      import :: c_int
      implicit none (type, external)
      integer(c_int), value :: seed
      integer(c_int) :: res
    end function plait_set_manual_seed

    function plait_set_cuda_manual_seed(seed) result(res) bind(C)
      import :: c_int
      implicit none (type, external)
      integer(c_int), value :: seed
      integer(c_int) :: res
    end function plait_set_cuda_manual_seed

    function plait_set_threads(count) result(res) bind(C)
      import :: c_int
      implicit none (type, external)
      integer(c_int), value :: count
      integer(c_int) :: res
    end function plait_set_threads

    function plait_get_threads(count) result(res) bind(C)
      import :: c_int
      implicit none (type, external)
      integer(c_int), intent(out) :: count
      integer(c_int) :: res
    end function plait_get_threads
  end interface

contains

  function plait_set_cudnn_benchmark(flag) result(res)
    logical, intent(in) :: flag
    integer(c_int) :: res
    res = c_set_cudnn_benchmark(logical(flag, c_bool))
  end function plait_set_cudnn_benchmark

  function plait_set_cuda_allow_tf32(flag) result(res)
    logical, intent(in) :: flag
    integer(c_int) :: res
    res = c_set_cuda_allow_tf32(logical(flag, c_bool))
  end function plait_set_cuda_allow_tf32

end module plait_settings
