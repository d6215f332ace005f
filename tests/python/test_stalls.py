"""What a call does while another rank is stopped, dead or busy elsewhere."""

import os
import signal
import threading
import time

import numpy as np
import pytest

import plait
from support.groups import eventually, fails, run_group
from support.processes import forked


def is_stopped(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[0] == "T"


def stop_soon(pid):
    pid.value = os.getpid()
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGSTOP)).start()


@pytest.mark.parametrize("gathers", [False, True])
def test_a_rank_that_wakes_after_a_failure_writes_nothing(gathers):
    pid, finished = forked.Value("i", 0, lock=False), forked.Barrier(2)

    def main(comm):
        x, out = plait.empty(100_000), plait.empty(200_000)
        call = (lambda: comm.gather(x, out=out)) if gathers else (lambda: comm.allreduce(x))
        x[:] = 1
        call()
        if comm.rank == 1:
            stop_soon(pid)
            with fails("timeout"):
                call()
            finished.wait(10)
            return
        eventually(lambda: pid.value and is_stopped(pid.value))
        comm.timeout = 0.1
        with fails("timeout", "rank 1"):
            call()
        x[:] = out[:] = 7
        os.kill(pid.value, signal.SIGCONT)
        finished.wait(10)
        assert (x == 7).all() and (out == 7).all()

    run_group(2, main)


def test_a_stopped_sender_of_shared_memory_holds_no_receive_past_its_timeout():
    pid = forked.Value("i", 0, lock=False)

    def main(comm):
        x = plait.empty(1 << 16)
        if comm.rank == 1:
            x[:] = 5
            sending = comm.isend(x, 0)
            stop_soon(pid)
            return sending.wait()
        eventually(lambda: pid.value and is_stopped(pid.value))
        receiving = comm.irecv(x, 1)
        with fails("timeout", "rank 1"):
            receiving.wait(0.1)
        os.kill(pid.value, signal.SIGCONT)
        receiving.wait()
        assert (x == 5).all()

    run_group(2, main, timeout=20)


def test_a_call_keeps_its_timeout_behind_another():
    def main(comm):
        if comm.rank == 1:
            time.sleep(60)
        comm.ibarrier()
        with fails("timeout", "0.2 s", "rank 1"):
            comm.barrier(timeout=0.2)
        assert comm.failure

    run_group(2, main, lost=[1], timeout=20)


def test_a_small_send_to_a_dead_rank_raises():
    def main(comm):
        if comm.rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        with fails("peer_lost", "rank 1 died"):
            # Fewer than fit the ring.
            for _ in range(10):
                comm.send(np.ones(1), 1)
                time.sleep(0.3)

    run_group(2, main, lost=[1])


def test_a_rank_in_a_collective_takes_in_many_messages():
    def main(comm):
        x = np.zeros(1)
        for i in range(20_000 if comm.rank == 1 else 0):
            comm.send(x + i, 0)
        comm.barrier()
        for i in range(20_000 if comm.rank == 0 else 0):
            comm.recv(x, 1)
            assert x == i

    run_group(2, main)
