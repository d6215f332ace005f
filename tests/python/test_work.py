"""Calls in the background, messages, subgroups and threads."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import plait
from support.groups import eventually, fails, run_group
from support.processes import forked


def test_a_group_describes_itself():
    def main(comm):
        assert (comm.size, comm.hosts, comm.engine, comm.failure) == (2, [0, 0], "", None)
        assert repr(comm) == f"<plait.Communicator, rank {comm.rank} of 2>"
        assert comm.timeout == 12.5
        before = comm.traffic
        comm.broadcast(np.zeros(1000, "u1"))
        traffic = comm.traffic
        assert traffic.host_read - before.host_read == 1000 * comm.rank
        assert traffic.host_written - before.host_written == 1000 * (1 - comm.rank)
        assert (traffic.engine_sent, traffic.engine_received) == (0, 0)
        return comm.rank

    assert run_group(2, main, call_timeout=12.5) == [0, 1]


def test_work_finishes_without_a_wait():
    def main(comm):
        x, y = np.ones(2_000_000, "f4"), np.zeros(2_000_000, "f4")
        works = [comm.irecv(y), comm.isend(np.full_like(y, 7), 1 - comm.rank), comm.iallreduce(x)]
        eventually(lambda: all(work.done() for work in works))
        assert (x == 2).all() and (y == 7).all()
        assert [work.exception() for work in works] == [None] * 3

    run_group(2, main)


def test_a_wait_that_times_out_leaves_the_call_running():
    gave_up = forked.Event()

    def main(comm):
        if comm.rank == 1:
            gave_up.wait()
        work = comm.iallreduce(np.ones(1))
        if comm.rank == 0:
            with fails("timeout"):
                work.wait(0.05)
            assert not work.done()
            gave_up.set()
        assert work.wait() == work.wait() == 2

    run_group(2, main)


def test_blocking_calls_run_behind_started_ones():
    def main(comm):
        x = np.ones(1000, "i8")
        works = [comm.iallreduce(x) for _ in range(30)]
        assert (comm.allreduce(x) == 3**31).all()
        assert all(work.done() for work in works)

    run_group(3, main)


def test_a_dropped_work_keeps_its_arrays_until_it_is_done():
    dropped = forked.Event()

    def main(comm):
        if comm.rank == 1:
            dropped.wait()
        x, out = np.full(500_000, 2.0), np.zeros(500_000)
        watch = weakref.ref(x)
        comm.iallreduce(x, out=out)
        del x
        gc.collect()
        assert comm.rank == 1 or watch() is not None
        dropped.set()
        comm.barrier()
        comm.barrier()
        assert watch() is None and (out == 4).all()

    run_group(2, main)


def test_a_work_keeps_its_group():
    def main(comm):
        assert comm.split(0).iallreduce(np.ones(500_000)).wait()[-1] == 2

    run_group(2, main)


def test_tags_order_and_any_source():
    def main(comm):
        if comm.rank > 0:
            tags = (5, 5, 2**40, 5)
            works = [comm.isend(np.array([comm.rank, i]), 0, tag) for i, tag in enumerate(tags)]
            return [work.wait() for work in works]
        got, seen = np.empty(2, int), {1: [], 2: []}
        for tag in [2**40] * 2 + [5] * 6:
            sender = comm.recv(got, plait.ANY_SOURCE, tag)
            assert got[0] == sender
            seen[sender].append(got[1])
        return seen

    assert run_group(3, main) == [{1: [2, 0, 1, 3], 2: [2, 0, 1, 3]}, [None] * 4, [None] * 4]


def test_split():
    def main(comm):
        group = comm.split(None if comm.rank == 4 else comm.rank % 2, key=-comm.rank)
        return group and group.allgather(np.array(comm.rank)).tolist()

    assert run_group(5, main) == [[2, 0], [3, 1], [2, 0], [3, 1], None]


def test_many_groups_at_once():
    def main(comm):
        groups = [comm.split(0) for _ in range(50)] + [plait.Communicator() for _ in range(14)]
        # Ranks start them in opposite orders, so each group has to progress by itself.
        order = range(64) if comm.rank % 2 else reversed(range(64))
        works = {i: groups[i].iallreduce(np.full(5000, i)) for i in order}
        assert all((work.wait() == 3 * i).all() for i, work in works.items())

    run_group(3, main)


def test_threads_share_a_group_and_have_their_own():
    def main(comm):
        def exchange(tag, own):
            for turn in range(200):
                got = np.empty(1, int)
                work = comm.irecv(got, tag=tag)
                comm.send(np.array([tag + turn]), 1 - comm.rank, tag)
                work.wait()
                assert own.allreduce(got) == 2 * (tag + turn)

        with ThreadPoolExecutor(3) as threads:
            list(threads.map(exchange, range(3), [comm.split(0) for _ in range(3)]))

    run_group(2, main)


def test_close_finishes_sends_and_cancels_receives():
    def main(comm):
        x = np.full(1_000_000, comm.rank)
        if comm.rank == 0:
            comm.allreduce(np.ones(1))
            comm.recv(x, 1)
            return x[-1]
        with comm as entered:
            assert entered is comm
            total, sent, unmatched = comm.iallreduce(np.ones(1)), comm.isend(x, 0), comm.irecv(b)
        assert (total.wait(), sent.wait(), unmatched.exception().code) == (2, None, "aborted")
        comm.close()
        with pytest.raises((plait.Error, ValueError), match="closed"):
            comm.barrier()
        return None

    b = bytearray(1)
    assert run_group(2, main) == [1, None]


def test_an_error_in_a_with_block_aborts_the_group():
    def main(comm):
        if comm.rank == 0:
            with fails("aborted", "rank 1", "KeyError"):
                comm.recv(np.empty(1), 1)
            return
        with pytest.raises(KeyError), comm:
            comm.ibarrier()
            raise KeyError

    run_group(2, main)


def test_another_thread_can_abort_a_wait():
    def main(comm):
        if comm.rank == 0:
            threading.Timer(0.05, comm.abort, ["100% {enough} \N{SNOWMAN}"]).start()
        with fails("aborted", "100% {enough} \N{SNOWMAN}"):
            comm.recv(np.empty(1))
        assert comm.failure.code == "aborted"

    run_group(3, main)
