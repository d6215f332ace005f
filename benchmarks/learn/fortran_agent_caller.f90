! Functions with the signatures of the RL calls of C, which make those calls as a Fortran program
! does. They know one agent of each family, and real32 vectors.
module fortran_agent_caller
  use, intrinsic :: iso_c_binding, only: c_bool, c_float, c_int, c_int64_t, c_ptr, c_size_t
  use plait, only: plait_rl_off_policy_predict, plait_rl_off_policy_train_step, &
    plait_rl_off_policy_update_replay_buffer, plait_rl_on_policy_predict, &
    plait_rl_on_policy_train_step, plait_rl_on_policy_update_rollout_buffer
  implicit none (type, external)
  private
  public :: fortran_rl_off_policy_predict, fortran_rl_off_policy_train_step, &
    fortran_rl_off_policy_update_replay_buffer, fortran_rl_on_policy_predict, &
    fortran_rl_on_policy_train_step, fortran_rl_on_policy_update_rollout_buffer

  character(len=*), parameter :: agent = "fortran"

contains

  function fortran_rl_off_policy_train_step(name, policy_loss, value_loss, stream) &
    result(res) bind(C)
    type(c_ptr), value :: name, stream
    real(c_float), intent(inout) :: policy_loss, value_loss
    integer(c_int) :: res

    res = plait_rl_off_policy_train_step(agent, policy_loss, value_loss)
  end function fortran_rl_off_policy_train_step

  function fortran_rl_off_policy_predict(name, state, state_dim, state_shape, action, action_dim, &
    action_shape, dtype, stream) result(res) bind(C)
    type(c_ptr), value :: name, stream
    integer(c_size_t), value :: state_dim, action_dim
    integer(c_int64_t), intent(in) :: state_shape(2), action_shape(2)
    real(c_float), intent(in) :: state(state_shape(2), 1)
    real(c_float), intent(inout) :: action(action_shape(2), 1)
    integer(c_int), value :: dtype
    integer(c_int) :: res

    res = plait_rl_off_policy_predict(agent, state, action)
  end function fortran_rl_off_policy_predict

  function fortran_rl_off_policy_update_replay_buffer(name, state, next, state_dim, state_size, &
    action, action_dim, action_size, reward, ends, dtype, stream) result(res) bind(C)
    type(c_ptr), value :: name, stream
    integer(c_size_t), value :: state_dim, action_dim
    integer(c_int64_t), intent(in) :: state_size, action_size
    real(c_float), intent(in) :: state(state_size), next(state_size), action(action_size), reward
    logical(c_bool), value :: ends
    integer(c_int), value :: dtype
    integer(c_int) :: res

    res = plait_rl_off_policy_update_replay_buffer(agent, state, action, next, reward, &
      logical(ends, kind(.true.)))
  end function fortran_rl_off_policy_update_replay_buffer

  function fortran_rl_on_policy_train_step(name, policy_loss, value_loss, stream) &
    result(res) bind(C)
    type(c_ptr), value :: name, stream
    real(c_float), intent(inout) :: policy_loss, value_loss
    integer(c_int) :: res

    res = plait_rl_on_policy_train_step(agent, policy_loss, value_loss)
  end function fortran_rl_on_policy_train_step

  function fortran_rl_on_policy_predict(name, state, state_dim, state_shape, action, action_dim, &
    action_shape, dtype, stream) result(res) bind(C)
    type(c_ptr), value :: name, stream
    integer(c_size_t), value :: state_dim, action_dim
    integer(c_int64_t), intent(in) :: state_shape(2), action_shape(2)
    real(c_float), intent(in) :: state(state_shape(2), 1)
    real(c_float), intent(inout) :: action(action_shape(2), 1)
    integer(c_int), value :: dtype
    integer(c_int) :: res

    res = plait_rl_on_policy_predict(agent, state, action)
  end function fortran_rl_on_policy_predict

  function fortran_rl_on_policy_update_rollout_buffer(name, state, state_dim, state_size, &
    action, action_dim, action_size, reward, ends, dtype, stream) result(res) bind(C)
    type(c_ptr), value :: name, stream
    integer(c_size_t), value :: state_dim, action_dim
    integer(c_int64_t), intent(in) :: state_size, action_size
    real(c_float), intent(in) :: state(state_size), action(action_size), reward
    logical(c_bool), value :: ends
    integer(c_int), value :: dtype
    integer(c_int) :: res

    res = plait_rl_on_policy_update_rollout_buffer(agent, state, action, reward, &
      logical(ends, kind(.true.)))
  end function fortran_rl_on_policy_update_rollout_buffer

end module fortran_agent_caller
