"""Ranks that are killed, stopped, late or interrupted."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import plait
from support.groups import eventually, fails, run_group
from support.processes import forked, run_ranks

LARGE = 3_000_000
# Each of these needs the rank `peer`.
WAITS = {
    "barrier": lambda comm, peer: comm.barrier(),
    "small allreduce": lambda comm, peer: comm.allreduce(np.ones(1)),
    "large allreduce": lambda comm, peer: comm.allreduce(np.ones(LARGE, "i1")),
    "resident allreduce": lambda comm, peer: comm.allreduce(plait.empty(LARGE, "i1")),
    "broadcast": lambda comm, peer: comm.broadcast(np.ones(1), peer),
    "alltoall": lambda comm, peer: comm.alltoall(np.ones(LARGE, "i1")),
    "recv": lambda comm, peer: comm.recv(np.ones(1), peer),
    "large send": lambda comm, peer: comm.send(np.ones(4 * LARGE, "i1"), peer),
    "background collective": lambda comm, peer: comm.iallreduce(np.ones(1)).wait(),
    "background recv": lambda comm, peer: comm.irecv(np.ones(1), peer).wait(),
    "behind another call": lambda comm, peer: (comm.ibarrier(), comm.barrier()),
    "split": lambda comm, peer: comm.split(0),
}


def signal_soon(number, delay=0.1):
    """Signals this process; the returned cell then holds the time of it."""
    moment = []

    def send():
        moment.append(time.monotonic())
        os.kill(os.getpid(), number)

    threading.Timer(delay, send).start()
    return moment


def die(moment):
    moment.value = time.monotonic()
    os.kill(os.getpid(), signal.SIGKILL)


def fork_a_sleeper():
    if os.fork() == 0:
        time.sleep(60)
        os._exit(0)


@pytest.mark.parametrize(("wait", "children"), [*((w, False) for w in WAITS), ("barrier", True)])
def test_survivors_name_a_killed_rank_within_a_second(wait, children):
    died, finished = forked.Value("d", lock=False), forked.Barrier(2)

    def main(comm):
        if comm.rank == 1:
            if children:
                fork_a_sleeper()
            time.sleep(0.05)
            die(died)
        with fails("peer_lost", "rank 1"):
            WAITS[wait](comm, 1)
        assert time.monotonic() - died.value < 1
        with fails("peer_lost", "rank 1"):
            comm.barrier()
        finished.wait()

    run_group(3, main, lost=[1])


@pytest.mark.parametrize(
    ("count", "allocate"), [(1, np.empty), (LARGE, np.empty), (LARGE, plait.empty)]
)
def test_a_kill_in_the_middle_of_calls_gives_no_wrong_value(count, allocate):
    def main(comm):
        x = allocate(count, "i1")
        if comm.rank == 1:
            signal_soon(signal.SIGKILL)
        with fails("peer_lost", "rank 1"):
            while True:
                x.fill(comm.rank + 1)
                assert (comm.allreduce(x) == 6).all()
                assert (comm.allgather(x) == 6).all()

    run_group(3, main, lost=[1])


def test_a_receive_from_any_source_ends_when_a_rank_is_killed():
    died = forked.Value("d", lock=False)

    def main(comm):
        if comm.rank == 1:
            die(died)
        work = comm.irecv(np.ones(1))
        eventually(work.done)
        assert (work.exception().code, time.monotonic() - died.value < 1) == ("peer_lost", True)

    run_group(2, main, lost=[1])


def test_a_rank_that_has_left_is_named():
    def main(comm):
        if comm.rank == 1:
            return comm.close()
        with fails("peer_lost", "rank 1"):
            comm.barrier()

    run_group(3, main)


def test_a_forked_child_cannot_use_or_harm_the_group():
    def main(comm):
        group, kept = [comm.split(0)], plait.empty(1000)
        kept.fill(1)

        def child():
            with pytest.raises((plait.Error, ValueError), match="fork"):
                comm.barrier()
            group.clear()
            plait.empty(1000).fill(9)

        process = forked.Process(target=child)
        process.start()
        process.join()
        assert process.exitcode == 0
        assert (comm.allreduce(group[0].allreduce(kept)) == 4).all()

    run_group(2, main)


@pytest.mark.parametrize(
    ("wait", "stopped"), [*((w, False) for w in WAITS), ("barrier", True), ("large send", True)]
)
def test_a_timeout_names_the_missing_rank(wait, stopped):
    def main(comm):
        if comm.rank == 1:
            os.kill(os.getpid(), signal.SIGSTOP) if stopped else time.sleep(60)
        with fails("timeout", "rank 1"):
            WAITS[wait](comm, 1)

    run_group(2, main, lost=[1], call_timeout=0.1)


def test_a_timeout_names_only_the_missing_ranks_and_they_learn_of_it():
    gave_up = forked.Barrier(5)

    def main(comm):
        late = comm.rank in (1, 3)
        if late:
            gave_up.wait()
        with fails("timeout", r"ranks? 1\b\D+3\b"):
            comm.barrier(timeout=0.5)
        if not late:
            gave_up.wait()

    run_group(5, main)


def test_a_rank_that_is_stopped_for_a_while_does_no_harm():
    def main(comm):
        pids = comm.allgather(np.array(os.getpid()))
        if comm.rank == 0:
            os.kill(pids[1], signal.SIGSTOP)
            threading.Timer(0.3, os.kill, [pids[1], signal.SIGCONT]).start()
        assert (comm.allreduce(np.ones(LARGE, "i1")) == 2).all()

    run_group(2, main)


@pytest.mark.parametrize("absent", [0, 1])
def test_a_meeting_names_the_rank_that_never_comes(absent):
    def main(rank):
        if rank != absent:
            with fails("timeout", f"rank {absent}"):
                plait.Communicator(timeout=0.3)

    run_ranks(3, main)


def assert_interrupted(wait, kind=KeyboardInterrupt):
    moment = signal_soon(signal.SIGINT)
    with pytest.raises(kind):
        wait()
    assert time.monotonic() - moment[0] < 1


@pytest.mark.parametrize("wait", [*WAITS, "close"])
def test_ctrl_c_ends_a_wait_within_a_second(wait):
    call = WAITS.get(wait, lambda comm, peer: (comm.ibarrier(), comm.close()))

    def main(comm):
        if comm.rank == 1:
            time.sleep(60)
        assert_interrupted(lambda: call(comm, 1))

    run_group(2, main, lost=[1])


@pytest.mark.parametrize("present", [0, 1])
def test_ctrl_c_ends_a_meeting(present):
    run_ranks(2, lambda rank: rank == present and assert_interrupted(plait.Communicator))


def test_a_handler_decides_what_a_signal_does_and_the_others_hear_of_it():
    def main(comm):
        if comm.rank == 1:
            with fails("interrupted", "rank 0"):
                comm.recv(np.ones(1), 0)
            return
        heard = []
        signal.signal(signal.SIGTERM, lambda *_: heard.append(True))
        signal.signal(signal.SIGINT, lambda *_: 1 / 0 if heard else None)
        signal_soon(signal.SIGTERM, delay=0.01)
        assert_interrupted(comm.barrier, ZeroDivisionError)
        with fails("interrupted"):
            comm.barrier()

    run_group(2, main)


@pytest.mark.parametrize("wait", ["barrier", "recv", "background collective", "background recv"])
@pytest.mark.parametrize("action", ["abort", "close", "barrier"])
def test_a_handler_may_use_the_group_that_it_interrupts(wait, action):
    def main(comm):
        if comm.rank == 1:
            time.sleep(60)
        signal.signal(signal.SIGTERM, lambda *_: getattr(comm, action)())
        signal_soon(signal.SIGTERM, delay=0.02)
        with pytest.raises((plait.Error, ValueError)):
            WAITS[wait](comm, 1)

    run_group(2, main, lost=[1], timeout=10, call_timeout=0.3)


def test_ctrl_c_leaves_the_waits_of_other_threads_alone():
    interrupted = forked.Event()

    def main(comm):
        if comm.rank == 1:
            interrupted.wait()
            return comm.send(np.ones(1), 0)
        with ThreadPoolExecutor(1) as thread:
            sender = thread.submit(comm.recv, np.ones(1))
            assert_interrupted(sender.result)
            interrupted.set()
            assert sender.result() == 1

    run_group(2, main)
