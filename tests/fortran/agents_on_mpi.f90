! Two ranks with different numbers of environments share an agent, on each kind of communicator.
program agents_on_mpi
  use checks, only: check, ok
  use mpi_f08, only: MPI_Comm_rank, MPI_COMM_WORLD, MPI_Finalize, MPI_Init
  ! allow(use-all)
  use plait
  implicit none (type, external)

  type(plait_comm) :: group
  real(real32), allocatable :: states(:, :), actions(:, :), rewards(:)
  integer :: rank

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call ok(plait_set_manual_seed(rank))
  allocate (states(3, rank + 1), actions(2, rank + 1), rewards(rank + 1))
  states = rank + 0.5
  rewards = rank + 1

  call ok(plait_rl_off_policy_create_distributed_system(mname="a", fname="ddpg.yaml", &
    comm=MPI_COMM_WORLD, model_dev=-1, rb_dev=-1))
  call off_policy()
  call ok(plait_comm_from_mpi(MPI_COMM_WORLD, group))
  call ok(plait_rl_off_policy_create_distributed_system("a", "ddpg.yaml", group, -1, -1))
  call off_policy()
  call on_policy()
  call MPI_Finalize()
  print "(a)", "passed"

contains

  subroutine off_policy()
    real(real32) :: losses(2), before(3, 2), after(3, 2)
    logical :: ready
    integer :: step
    call ok(plait_rl_off_policy_read_weights("a", "policy/fc0.weight", before))
    do step = 1, 4
      call ok(plait_rl_off_policy_predict_explore("a", states, actions))
      call ok(plait_rl_off_policy_update_replay_buffer("a", states, actions, states, rewards, &
        rewards < 0))
      call ok(plait_rl_off_policy_is_ready("a", ready))
      call check(ready .eqv. step == 4, "waiting for the rank that fills slower")
    end do
    call ok(plait_rl_off_policy_train_step("a", losses(1), losses(2)))
    call ok(plait_rl_off_policy_read_weights("a", "policy/fc0.weight", after))
    call check(any(after /= before), "a step")
    call check_shared([after, losses])
  end subroutine off_policy

  subroutine on_policy()
    use mpi, only: world => MPI_COMM_WORLD
    real(real32) :: losses(2), weights(3, 4)
    integer :: chosen(rank + 1), step
    call ok(plait_rl_on_policy_create_distributed_system("a", "ppo.yaml", world, -1, -1))
    do step = 1, 5
      call ok(plait_rl_on_policy_predict_explore("a", states, chosen))
      call ok(plait_rl_on_policy_update_rollout_buffer("a", states, chosen, rewards, rewards < 0))
    end do
    call ok(plait_rl_on_policy_train_step("a", losses(1), losses(2)))
    call ok(plait_rl_on_policy_read_weights("a", "actor_critic/encoder_fc_0.weight", weights))
    call check_shared([weights, losses])
  end subroutine on_policy

  subroutine check_shared(own)
    use mpi_f08, only: MPI_Bcast, MPI_REAL
    real(real32), intent(in) :: own(:)
    real(real32) :: first(size(own))
    first = own
    call MPI_Bcast(first, size(first), MPI_REAL, 0, MPI_COMM_WORLD)
    call check(all(first == own), "the same on both ranks")
  end subroutine check_shared

end program agents_on_mpi
