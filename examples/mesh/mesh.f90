! A graph network learns how heat drifts and spreads on an unstructured mesh, from random starts.
! Then it takes the solver's place, from a start that it has never seen.
!
!   ./mesh STEPS
program mesh
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32
  use plait, only: PLAIT_DEVICE_CPU, PLAIT_RESULT_SUCCESS, plait_create_model, &
    plait_inference_multiarg, plait_tensor_list, plait_tensor_list_add_tensor, &
    plait_tensor_list_create, plait_train_multiarg
  implicit none (type, external)

  type :: node
    real(real32) :: position(2), temperature = 0
    integer(int32) :: kind  ! 0 inside, 1 on a rim.
  end type node

  integer, parameter :: forecast_steps = 40
  type(node), allocatable, target :: nodes(:)
  integer(int64), allocatable, target :: edges(:, :)  ! Source and target, from 0 as in PyTorch.
  real(real32), allocatable, target :: offsets(:, :), change(:)
  real(real32), allocatable :: start(:), solved(:)
  type(plait_tensor_list) :: inputs, changes, kinds
  real(real32) :: loss
  character(len=20) :: word
  integer :: status, step, steps

  call get_command_argument(1, word)
  read (word, *, iostat=status) steps
  if (status /= 0) error stop "usage: mesh STEPS"
  call read_mesh()
  call random_init(repeatable=.true., image_distinct=.false.)

  ! A list borrows its arrays, so it is filled once. gfortran needs the `(:)` in a component:
  ! docs/fortran.md says why.
  call check(plait_tensor_list_create(inputs))
  call check(plait_tensor_list_add_tensor(inputs, edges))
  call check(plait_tensor_list_add_tensor(inputs, nodes(:)%temperature))
  call check(plait_tensor_list_add_tensor(inputs, offsets))
  call check(plait_tensor_list_create(changes))
  call check(plait_tensor_list_add_tensor(changes, change))
  call check(plait_tensor_list_create(kinds))
  call check(plait_tensor_list_add_tensor(kinds, nodes(:)%kind))
  call check(plait_create_model("heat", "config.yaml", PLAIT_DEVICE_CPU))

  do step = 0, steps - 1
    if (modulo(step, 4) == 0) call random_number(nodes%temperature)
    call solve()
    call check(plait_train_multiarg("heat", inputs, changes, loss, extra_loss_args=kinds))
    call apply_change()
  end do

  start = exp(-((nodes%position(1) + 5)**2 + (nodes%position(2) - 5)**2) / 8) * (1 - nodes%kind)
  nodes(:)%temperature = start
  do step = 1, forecast_steps
    call solve()
    call apply_change()
  end do
  solved = nodes%temperature
  nodes(:)%temperature = start
  do step = 1, forecast_steps
    call check(plait_inference_multiarg("heat", inputs, changes))
    call apply_change()
  end do
  call write_forecast()

contains

  ! Plait has printed the reason already.
  subroutine check(res)
    integer, intent(in) :: res
    if (res /= PLAIT_RESULT_SUCCESS) error stop
  end subroutine check

  subroutine read_mesh()
    integer :: file, node_count, edge_count, i
    open (newunit=file, file="mesh.txt", action="read")
    read (file, *) node_count, edge_count
    allocate (nodes(node_count), change(node_count), edges(2, edge_count), offsets(2, edge_count))
    read (file, *) (nodes(i)%position, nodes(i)%kind, i=1, node_count), edges
    close (file)
    do i = 1, edge_count
      offsets(:, i) = nodes(edges(2, i) + 1)%position - nodes(edges(1, i) + 1)%position
    end do
  end subroutine read_mesh

  ! Conduction along every edge, and a wind in the direction of x.
  subroutine solve()
    integer :: i
    change(:) = 0
    do i = 1, size(edges, 2)
      associate (from => edges(1, i) + 1, to => edges(2, i) + 1, offset => offsets(:, i))
        change(to) = change(to) + (nodes(from)%temperature - nodes(to)%temperature) &
          * (0.01_real32 + 0.1_real32 * max(offset(1), 0.0_real32)) / norm2(offset)
      end associate
    end do
  end subroutine solve

  subroutine apply_change()
    where (nodes%kind == 0) nodes%temperature = nodes%temperature + change
  end subroutine apply_change

  subroutine write_forecast()
    integer :: file, i
    open (newunit=file, file="forecast.txt", action="write")
    write (file, "(5es16.7e3)") &
      (nodes(i)%position, start(i), solved(i), nodes(i)%temperature, i=1, size(nodes))
    close (file)
    print "(a, f6.4)", "relative error: ", norm2(nodes%temperature - solved) / norm2(solved)
  end subroutine write_forecast

end program mesh
