! The Fortran interface of Plait. docs/fortran.md is the manual.
!
! Each part is an object file of its own, so a program that does not learn links without libtorch.
! allow(use-all)
module plait
  ! Programs written for TorchFort may count on getting these two through the module.
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use plait_batches
  use plait_calls
  use plait_codec
  use plait_groups
  use plait_models
  use plait_off_policy
  use plait_on_policy
  use plait_settings
  use plait_transitions
  use plait_types
  implicit none (type, external)
  public
end module plait
