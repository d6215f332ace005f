! Storing a step in an agent's buffer. A scalar reward is that of one environment, and an array has
! one for each. Flags are logicals, or numbers that are 0 or 1.
module plait_transitions
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_int, c_int64_t
  use plait_support, only: to_c
  implicit none (type, external)
  private
  public :: plait_rl_off_policy_update_replay_buffer, plait_rl_on_policy_update_rollout_buffer, &
    plait_rl_on_policy_reset_rollout_buffer

  interface
    function c_store(on_policy, name, state, act, reward, state_new, final_state, truncated, &
      stream) result(res) &
      bind(C, name="plait_fortran_rl_store")
      import :: c_bool, c_char, c_int, c_int64_t
      implicit none (type, external)
      logical(c_bool), value :: on_policy
      character(len=*, kind=c_char), intent(in) :: name
      type(*), intent(in) :: state(..), act(..), reward(..), final_state(..)
      type(*), intent(in), optional :: state_new(..), truncated(..)
      integer(c_int64_t), intent(in), optional :: stream
      integer(c_int) :: res
    end function c_store

    function c_reset(name) result(res) &
      bind(C, name="plait_rl_on_policy_reset_rollout_buffer")
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int) :: res
    end function c_reset
  end interface

contains

  function plait_rl_off_policy_update_replay_buffer(mname, state_old, act_old, state_new, reward, &
    final_state, stream, truncated) result(res)
    character(len=*), intent(in) :: mname
    type(*), intent(in) :: state_old(..), act_old(..), state_new(..), reward(..), final_state(..)
    integer(c_int64_t), intent(in), optional :: stream
    type(*), intent(in), optional :: truncated(..)
    integer(c_int) :: res
    res = c_store(.false._c_bool, mname, state_old, act_old, reward, state_new, final_state, &
      truncated, stream)
  end function plait_rl_off_policy_update_replay_buffer

  ! A truncation needs `state_new`.
  function plait_rl_on_policy_update_rollout_buffer(mname, state, act, reward, final_state, &
    stream, truncated, state_new) result(res)
    character(len=*), intent(in) :: mname
    type(*), intent(in) :: state(..), act(..), reward(..), final_state(..)
    integer(c_int64_t), intent(in), optional :: stream
    type(*), intent(in), optional :: truncated(..), state_new(..)
    integer(c_int) :: res
    res = c_store(.true._c_bool, mname, state, act, reward, state_new, final_state, truncated, &
      stream)
  end function plait_rl_on_policy_update_rollout_buffer

  function plait_rl_on_policy_reset_rollout_buffer(mname) result(res)
    character(len=*), intent(in) :: mname
    integer(c_int) :: res
    res = c_reset(to_c(mname))
  end function plait_rl_on_policy_reset_rollout_buffer

end module plait_transitions
