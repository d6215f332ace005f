! The collectives and the codec, on three ranks.
program collectives
  use checks, only: check, ok, refused
  ! allow(use-all)
  use plait
  implicit none (type, external)

  type(plait_comm) :: comm
  integer :: rank, ranks

  call ok(plait_comm_from_environment(comm, timeout=60.0_real64))
  call ok(plait_comm_rank(comm, rank))
  call ok(plait_comm_size(comm, ranks))
  call check(ranks == 3, "the size")
  call reductions()
  call copies()
  call messages()
  call groups()
  call codec()
  call ok(plait_comm_close(comm))
  call ok(plait_comm_destroy(comm))
  print "(a)", "passed"

contains

  subroutine reductions()
    integer(int64) :: grid(4, 3), share(rank)
    complex(real64) :: wave
    real(real32) :: scaled
    integer :: most
    grid = rank + 1
    call ok(plait_allreduce_in_place(comm, grid(::3, 3:1:-1), PLAIT_SUM))
    call check(all(grid(::3, :) == 6) .and. all(grid(2:3, :) == rank + 1), "a section in place")
    call ok(plait_allreduce(comm, cmplx(rank, 1, real64), wave, PLAIT_SUM))
    call check(abs(wave - (3, 3)) < 1e-12_real64, "a complex scalar")
    call ok(plait_allreduce(comm, 2.0_real32, scaled, PLAIT_PREMUL_SUM, plait_options(factor=rank)))
    call check(nint(scaled) == 6, "a factor")
    most = -1
    call ok(plait_reduce(comm, rank, most, root=1, op=PLAIT_MAX))
    call check(most == merge(2, -1, rank == 1), "reduce")
    call ok(plait_reduce_scatter(comm, [integer(int64) :: 1, 2, 3], share, PLAIT_PRODUCT, &
                                 counts=[0, 1, 2]))
    if (rank == 2) call check(all(share == [8, 27]), "reduce_scatter")
  end subroutine reductions

  subroutine copies()
    type :: particle
      real(real64) :: mass
      integer :: id
    end type particle
    type(particle), allocatable :: particles(:)
    character(len=5) :: word
    logical :: flags(3)
    integer :: columns(2, 3), uneven(3), own(2), i
    allocate (particles(2), source=particle(5, rank))
    call ok(plait_allreduce_in_place(comm, particles%id, PLAIT_SUM))
    call check(all(particles%id == 3 .and. nint(particles%mass) == 5), "a component")
    particles(:) = particle(0, rank)
    word = merge("hello", "     ", rank == 2)
    call ok(plait_broadcast(comm, particles, root=2))
    call ok(plait_broadcast(comm, word, root=2))
    call check(all(particles%id == 2) .and. word == "hello", "broadcast")
    call ok(plait_allgather(comm, rank == 1, flags))
    call check(all(flags .eqv. [.false., .true., .false.]), "logicals")
    call ok(plait_allgather(comm, [(rank, i=1, rank)], uneven, counts=[0, 1, 2]))
    call check(all(uneven == [1, 2, 2]), "allgather by counts")
    call ok(plait_gather(comm, [rank, -rank], columns, root=0))
    if (rank == 0) call check(all(columns(2, :) == [0, -1, -2]), "gather")
    call ok(plait_scatter(comm, columns, own, root=0, counts=[2_int64, 2_int64, 2_int64]))
    call check(all(own == [rank, -rank]), "scatter")
    call ok(plait_alltoall(comm, 10 * rank + [0, 1, 2], uneven))
    call check(all(uneven == [0, 10, 20] + rank), "alltoall")
    call ok(plait_alltoall(comm, 10 * rank + [1, 2], uneven(:3 * min(rank, 1)), [0, 1, 1], &
                           [(min(rank, 1), i=1, 3)]))
    call check(all(uneven == [0, 10, 20] + rank), "alltoall by counts")
    call refused(plait_allgather(comm, rank, uneven, counts=[1, 2]), "each of the 3 ranks")
  end subroutine copies

  subroutine messages()
    integer, target, asynchronous :: field(3, 4)
    type(plait_work) :: work
    integer :: sender
    logical :: done
    field = rank
    call ok(plait_recv(comm, field(1, :), PLAIT_ANY_SOURCE, tag=7, work=work))
    call ok(plait_work_test(work, done))
    call check(.not. done, "nothing has been sent")
    call ok(plait_barrier(comm))
    call ok(plait_send(comm, field(3, :), modulo(rank + 1, 3), tag=7))
    call ok(plait_work_wait(work))
    call ok(plait_work_test(work, done))
    call ok(plait_work_source(work, sender))
    call ok(plait_work_destroy(work))
    call check(done .and. sender == modulo(rank - 1, 3), "the sender")
    call ok(plait_allreduce_in_place(comm, field(2, :), PLAIT_MIN, work=work))
    call ok(plait_work_wait(work, timeout=60.0_real64))
    call ok(plait_work_destroy(work))
    call check(all(field(2, :) == 0), "a reduction in the background")
    call check(all(field(1, :) == sender) .and. all(field(3, :) == rank), "a row, later")
  end subroutine messages

  subroutine groups()
    type(plait_comm) :: half
    integer :: total
    call ok(plait_comm_split(comm, modulo(rank, 2), rank, half))
    call ok(plait_comm_set_timeout(half, 30.0_real64))
    call ok(plait_allreduce(half, rank, total, PLAIT_SUM))
    call check(total == merge(1, 2, rank == 1), "a split")
    call ok(plait_comm_status(half))
    call ok(plait_barrier(comm))
    call ok(plait_comm_abort(half, "enough  "))
    call check(plait_comm_status(half) == PLAIT_RESULT_ABORTED, "abort")
    call ok(plait_comm_destroy(half))
    call refused(plait_barrier(half), "comm")
  end subroutine groups

  subroutine codec()
    real(real64) :: field(40, 30), back(20, 30), part(5), bound
    integer(c_int8_t), allocatable :: stream(:)
    integer(int64), allocatable :: extents(:)
    integer :: dtype, i
    field = reshape([(sin(i / 200.0_real64), i=1, size(field))], shape(field))
    call ok(plait_compress(field(::2, :), stream, max_error=1e-3_real64))
    call check(size(stream) < size(back), "under a byte for each value")
    call ok(plait_compressed_info(stream, extents, dtype, bound))
    call check(all(extents == [20, 30]) .and. dtype == PLAIT_DOUBLE, "compressed_info")
    call ok(plait_decompress(stream, back))
    call check(all(abs(back - field(::2, :)) <= min(bound, 1e-3_real64)), "the bound")
    call ok(plait_decompress(stream, part, first=21_int64))
    call check(maxval(abs(part - back(:5, 2))) <= 0, "a slice")
    call ok(plait_compress(field(2::2, :), stream))
    call ok(plait_decompress(stream, field(::2, :)))
    call check(maxval(abs(field(::2, :) - field(2::2, :))) <= 0, "lossless")
    call check(plait_decompress(stream(:99), back) == PLAIT_RESULT_CORRUPT_DATA, "a cut stream")
    call refused(plait_decompress(stream, part, first=0_int64), "from 1")
  end subroutine codec

end program collectives
