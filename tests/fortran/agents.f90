! Both families of agents, on one process.
program agents
  use checks, only: check, ok, refused
  ! allow(use-all)
  use plait
  implicit none (type, external)

  real(real32), parameter :: weight(3, 2) = reshape([1, -2, 3, 4, 5, -6], [3, 2])
  real(real32) :: states(3, 4), actions(2, 4)
  integer :: i

  states = reshape([(0.25 * i - 1, i=1, 12)], shape(states))
  actions = reshape([(0.5 * i, i=1, 8)], shape(actions))
  call predictions()
  call components()
  call endings()
  call rollouts()
  call mistakes()
  call logs()
  print "(a)", "passed"

contains

  ! The policy multiplies by `weight`. Q is `constant` plus `slope` times the sum of its inputs.
  subroutine create_known(slope, constant)
    real(real32), intent(in) :: slope, constant
    character(len=*), parameter :: critics(2) = ["critic       ", "critic_target"]
    integer :: k
    call ok(plait_rl_off_policy_create_system(sname="A b  ", fname="ddpg.yaml", &
      model_dev=PLAIT_DEVICE_CPU, rb_dev=PLAIT_DEVICE_CPU))
    call ok(plait_rl_off_policy_write_weights("A b", "policy/fc0.weight", weight))
    call ok(plait_rl_off_policy_write_weights("A b", "policy/fc0.bias", [0.0, 0.0]))
    do k = 1, 2
      call ok(plait_rl_off_policy_write_weights("A b", trim(critics(k)) // "/fc0.weight", &
        spread(slope, 1, 5)))
      call ok(plait_rl_off_policy_write_weights("A b", trim(critics(k)) // "/fc0.bias", constant))
    end do
  end subroutine create_known

  subroutine predictions()
    real(real32) :: expected(2, 4), found(2, 4), copy(3, 2), q(4)
    real(real64) :: wide(4, 4), deep(2, 1, 1, 1, 1, 1, 4)
    character(len=:), allocatable :: wname
    integer(int64), allocatable :: extents(:)
    integer :: count, k, policies
    call create_known(1.0, 0.0)
    expected = matmul(transpose(weight), states)
    call ok(plait_rl_off_policy_predict(mname="A b", state=states, act=found, stream=0_int64))
    call check(all(abs(found - expected) < 1e-5), "a batch")
    call ok(plait_rl_off_policy_predict("A b", states(:, 2), found(:, 1)))
    call check(all(abs(found(:, 1) - expected(:, 2)) < 1e-5), "one state")
    wide = 7
    call ok(plait_rl_off_policy_predict("A b", real(states, real64), wide(1:4:2, 4:1:-1)))
    call check(all(abs(wide(1:4:2, 4:1:-1) - expected) < 1e-5), "a strided section of real64")
    call check(all(wide(2:4:2, :) == 7), "the gaps of a section")
    call ok(plait_rl_off_policy_predict("A b", reshape(states, [1, 3, 1, 1, 1, 4]), deep))
    call check(all(abs(reshape(deep, [2, 4]) - expected) < 1e-5), "high ranks")
    call ok(plait_rl_off_policy_predict_explore("A b", states, found))
    call check(all(found /= expected .and. abs(found - expected) < 4), "exploration")
    call ok(plait_rl_off_policy_evaluate(mname="A b", state=states, act=actions, reward=q))
    call check(all(abs(q - sum(states, 1) - sum(actions, 1)) < 1e-5), "Q")

    call ok(plait_rl_off_policy_read_weights("A b", "policy/fc0.weight", copy))
    call ok(plait_rl_off_policy_weights_count("A b", count))
    policies = 0
    do k = 1, count
      call ok(plait_rl_off_policy_weights_info("A b", k, wname, extents))
      if (wname == "policy/fc0.weight") policies = policies + merge(1, 0, all(extents == [3, 2]))
    end do
    call check(all(copy == weight) .and. policies == 1, "the weights")
  end subroutine predictions

  ! gfortran shifts an allocatable array whose component goes straight to a C function.
  subroutine components()
    type :: cell
      real(real32) :: id, x
      logical :: ends
    end type cell
    type(cell), allocatable :: cells(:)
    real(real32) :: act(2), q
    call create_known(1.0, 0.0)
    cells = [(cell(i, states(i, 1), .false.), i=1, 3)]
    call ok(plait_rl_off_policy_predict("A b", cells%x, act))
    call ok(plait_rl_off_policy_evaluate("A b", cells%x, act, q))
    call check(abs(q - sum(states(:, 1)) - sum(matmul(states(:, 1), weight))) < 1e-5, "components")
    call ok(plait_rl_off_policy_update_replay_buffer("A b", states(:, :3), actions(:, :3), &
      states(:, 2:), cells%x, cells%ends))
    call check(all(cells%id == [1, 2, 3]), "the array that they belong to")
  end subroutine components

  ! With Q = 4 and a reward of 1, the squared error is 9 after a termination and otherwise 1.
  subroutine endings()
    real(real64) :: p_loss, q_loss
    logical :: ends, ready
    integer :: form, k
    do form = 0, 9
      ends = mod(form, 2) == 1
      call create_known(0.0, 4.0)
      call ok(plait_rl_off_policy_is_ready("A b", ready))
      call check(.not. ready, "an empty buffer")
      do k = 1, 4
        call ok(update(form / 2, k, ends))
      end do
      call ok(plait_rl_off_policy_is_ready(mname="A b", ready=ready))
      call ok(plait_rl_off_policy_train_step("A b", p_loss_val=p_loss, q_loss_val=q_loss))
      call check(ready .and. abs(q_loss - merge(9, 1, ends)) < 1e-5, "the target of an ending")
    end do
  end subroutine endings

  integer function update(form, k, ends) result(res)
    integer, intent(in) :: form, k
    logical, intent(in) :: ends
    select case (form)
    case (0)
      res = plait_rl_off_policy_update_replay_buffer("A b", states(:, k), actions(:, k), &
        states(:, 1), 1.0, ends)
    case (1)
      res = plait_rl_off_policy_update_replay_buffer(mname="A b", act_old=actions(:, k), &
        state_old=reshape(states(:, k), [1, 3, 1]), state_new=reshape(states(:, 1), [1, 3, 1]), &
        reward=1.0_real64, final_state=ends, truncated=.not. ends)
    case (2)
      res = plait_rl_off_policy_update_replay_buffer("A b", states, actions, states(:, 4:1:-1), &
        spread(1.0, 1, 4), spread(merge(1.0, 0.0, ends), 1, 4))
    case (3)
      res = plait_rl_off_policy_update_replay_buffer("A b", states(:, ::2), actions(:, ::2), &
        states(:, 2::2), [1.0_real64, 1.0_real64], [ends, ends], truncated=[.true., .false.])
    case default
      res = plait_rl_off_policy_update_replay_buffer("A b", states(:, k:k), actions(:, k:k), &
        states(:, :1), [1.0], spread(logical(ends, c_bool), 1, 1))
    end select
  end function update

  subroutine rollouts()
    logical, parameter :: no(2) = .false.
    real(real32) :: losses(2, 2), values(4, 2)
    integer(int64) :: steps
    integer :: chosen(2), k
    logical :: ready
    call ok(plait_rl_on_policy_create_system("a", "ppo.yaml", -1, -1))
    call ok(plait_rl_on_policy_create_system("b", "ppo.yaml", -1, -1))
    do k = 1, 3
      call ok(plait_rl_on_policy_predict_explore("a", states(:, k:k + 1), chosen))
      call check(all(chosen == 0 .or. chosen == 1), "discrete actions")
      call refused(plait_rl_on_policy_update_rollout_buffer("a", states(:, :2), chosen, &
        actions(:, k), no, truncated=.not. no), "next state is missing")
      call ok(plait_rl_on_policy_update_rollout_buffer(mname="a", state=states(:, k:k + 1), &
        act=chosen, reward=actions(:, k), final_state=no, truncated=[k == 1, .false.], &
        state_new=states(:, 3:)))
    end do
    call ok(plait_rl_on_policy_steps_per_epoch("a", steps))
    call check(steps == 2, "the steps of an epoch")
    call ok(plait_rl_on_policy_save_checkpoint(mname="a", checkpoint_dir="rollout"))
    call ok(plait_rl_on_policy_load_checkpoint("b", "rollout"))
    call ok(plait_rl_on_policy_train_step("a", losses(1, 1), losses(2, 1)))
    call ok(plait_rl_on_policy_train_step("b", losses(1, 2), losses(2, 2)))
    call ok(plait_rl_on_policy_get_steps("b", steps))
    call check(all(losses(:, 1) == losses(:, 2)) .and. steps == 1, "a resumed rollout")
    call ok(plait_rl_on_policy_load_model("b", "rollout"))
    call ok(plait_rl_on_policy_evaluate("a", states, chosen, values(:, 1)))
    call ok(plait_rl_on_policy_evaluate("b", states, chosen, values(:, 2)))
    call check(any(values(:, 1) /= values(:, 2)), "networks from before the step")
    call ok(plait_rl_on_policy_end_episodes("a"))
    call ok(plait_rl_on_policy_reset_rollout_buffer("a"))
    call ok(plait_rl_on_policy_is_ready("a", ready))
    call check(.not. ready, "a reset")
    call ok(plait_rl_on_policy_destroy_system("a"))
    call refused(plait_rl_on_policy_predict("a", states, actions), "no on-policy agent named 'a'")
  end subroutine rollouts

  subroutine mistakes()
    real(real32) :: p_loss, q_loss
    call create_known(0.0, 0.0)
    call refused(plait_rl_on_policy_create_system("c", "ddpg.yaml", -1, -1), "off_policy")
    call ok(update(0, 1, .false.))
    call refused(plait_rl_off_policy_train_step("A b", p_loss, q_loss), "is_ready")
    call refused(plait_rl_off_policy_update_replay_buffer("A b", states, actions(:, 1), states, &
      1.0, .false.), "(3, 4)")
    call refused(plait_rl_off_policy_update_replay_buffer("A b", states(:, 1), actions(:, 1), &
      states(:, 2), 1.0, 0.5), "0 or 1")
  end subroutine mistakes

  subroutine logs()
    call ok(plait_rl_off_policy_wandb_log("A b", "probe", 1_int64, 1))
    call ok(plait_rl_off_policy_wandb_log("A b", "probe", 2_int64, 2.0))
    call ok(plait_rl_off_policy_wandb_log("A b", "probe", 3_int64, 3.0_real64))
    call ok(plait_rl_off_policy_wandb_log("A b", "probe", 4, 4))
    call ok(plait_rl_off_policy_wandb_log("A b", "probe", 5, 5.0))
    call ok(plait_rl_off_policy_wandb_log(mname="A b", metric_name="probe", step=6, val=6.0_real64))
  end subroutine logs

end program agents
