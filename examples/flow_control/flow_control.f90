! DDPG learns to calm a chaotic flow. Each jet is an environment, which sees the flow near it, and
! all jets follow one policy. Each rank has a flow of its own, and all share one agent.
!
!   mpirun -n 2 ./flow_control EPISODES
program flow_control
  use, intrinsic :: iso_fortran_env, only: real64
  use flame, only: advance, around_jets, cells, cells_per_jet, ignite, jets
  use mpi_f08, only: MPI_Abort, MPI_Comm_rank, MPI_COMM_WORLD, MPI_Finalize, MPI_Init
  use plait, only: PLAIT_DEVICE_CPU, PLAIT_RESULT_SUCCESS, &
    plait_rl_off_policy_create_distributed_system, plait_rl_off_policy_is_ready, &
    plait_rl_off_policy_predict, plait_rl_off_policy_predict_explore, &
    plait_rl_off_policy_train_step, plait_rl_off_policy_update_replay_buffer, &
    plait_rl_off_policy_wandb_log, plait_set_manual_seed
  implicit none (type, external)

  integer, parameter :: episode_steps = 60
  real(real64) :: u(cells), strengths(jets)
  character(len=20) :: word
  integer :: episode, episodes, i, rank, seeds, status

  call get_command_argument(1, word)
  read (word, *, iostat=status) episodes
  if (status /= 0 .or. episodes < 1) error stop "usage: flow_control EPISODES"

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call random_seed(size=seeds)
  call random_seed(put=[(1000 * rank + i, i=1, seeds)])
  call check(plait_set_manual_seed(1))
  call check(plait_rl_off_policy_create_distributed_system("jets", "config.yaml", MPI_COMM_WORLD, &
    PLAIT_DEVICE_CPU, PLAIT_DEVICE_CPU))
  do episode = 1, episodes
    call train_for_an_episode()
  end do
  if (rank == 0) call demonstrate()
  call MPI_Finalize()

contains

  ! Plait has printed the reason already.
  subroutine check(res)
    integer, intent(in) :: res
    if (res /= PLAIT_RESULT_SUCCESS) call MPI_Abort(MPI_COMM_WORLD, res)
  end subroutine check

  subroutine train_for_an_episode()
    real(real64), dimension(3 * cells_per_jet, jets) :: before, after
    real(real64) :: rewards(jets), policy_loss, value_loss, energy
    logical :: ready
    integer :: step
    call ignite(u)
    after = around_jets(u)
    energy = 0
    do step = 1, episode_steps
      before = after
      call check(plait_rl_off_policy_predict_explore("jets", before, strengths))
      call advance(u, strengths)
      after = around_jets(u)
      rewards = -norm2(after(cells_per_jet + 1:2 * cells_per_jet, :), 1) / 2 - 0.1 * strengths**2
      ! The flow never ends. Only the time for this episode runs out.
      call check(plait_rl_off_policy_update_replay_buffer("jets", before, strengths, after, &
        rewards, spread(.false., 1, jets), truncated=spread(step == episode_steps, 1, jets)))
      call check(plait_rl_off_policy_is_ready("jets", ready))
      if (ready) call check(plait_rl_off_policy_train_step("jets", policy_loss, value_loss))
      energy = energy + sum(u**2) / (cells * episode_steps)
    end do
    call check(plait_rl_off_policy_wandb_log("jets", "energy", episode, energy))
  end subroutine train_for_an_episode

  ! The jets are switched on half way.
  subroutine demonstrate()
    integer, parameter :: half = 160
    real(real64) :: history(cells, 2 * half)
    integer :: file, step
    call ignite(u)
    strengths = 0
    do step = 1, 2 * half
      if (step > half) call check(plait_rl_off_policy_predict("jets", around_jets(u), strengths))
      call advance(u, strengths)
      history(:, step) = u
    end do
    open (newunit=file, file="history.bin", access="stream", action="write", status="replace")
    write (file) history
    close (file)
    print "(a, es8.2)", "share of the energy left: ", sum(u**2) / sum(history(:, half)**2)
  end subroutine demonstrate

end program flow_control
