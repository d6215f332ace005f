"""Never a wrong value, a hang or an abort, on one host and across hosts."""

import os
import signal
import threading
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch.distributed import ReduceOp
from torch.nn.parallel import DistributedDataParallel

from c10d.harness import TORCH_RELEASE, backend_of, join, run_group, set_timeout, store_file
from support.processes import forked, run_ranks

everywhere = pytest.mark.parametrize("ranks", [3, [2, 1]], ids=str)


def assert_state(group, name):
    backend = backend_of(group)
    if hasattr(backend, "get_error"):  # Older torch has it only in C++.
        assert backend.get_error().name == name


def sparse(*shape):
    return torch.ones(shape).to_sparse()


def reduce_with(tensor, *arguments):
    return lambda **where: dist.all_reduce(tensor(), *arguments, **where)


def broadcast_from(root):
    return lambda **where: dist.broadcast(torch.ones(4), root, **where)


def reduce_together(*counts):
    def call(async_op, group):
        work = group.allreduce_coalesced([torch.ones(count) for count in counts])
        return work if async_op else work.wait()

    return call


# What most ranks call, what the last one calls, and the words that the error must have.
MISMATCHES = {
    "size": (reduce_with(lambda: torch.ones(17)), reduce_with(lambda: torch.ones(19)), "17 19"),
    "far size": (
        reduce_with(lambda: torch.ones(17)),
        reduce_with(lambda: torch.ones(900_001)),
        "17 900001",
    ),
    "dtype": (
        reduce_with(lambda: torch.ones(4)),
        reduce_with(lambda: torch.ones(4, dtype=torch.int32)),
        "float32 int32",
    ),
    "op": (
        reduce_with(lambda: torch.ones(4), ReduceOp.MIN),
        reduce_with(lambda: torch.ones(4), ReduceOp.MAX),
        "min max",
    ),
    "root": (broadcast_from(0), broadcast_from(1), "root"),
    "collective": (reduce_with(lambda: torch.ones(4)), broadcast_from(0), "allreduce broadcast"),
    "coalesced": (reduce_together(17, 19, 4), reduce_together(19, 17, 4), "17 19"),
    "sparse shape": (
        reduce_with(lambda: sparse(2, 3)),
        reduce_with(lambda: sparse(3, 2)),
        "[2, 3] [3, 2]",
    ),
}


@everywhere
@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_mismatch_shows_what_the_ranks_passed_and_fails_the_group(ranks, asynchronous):
    def main(rank):
        for name, (usual, odd, words) in MISMATCHES.items():
            group = dist.new_group()
            with pytest.raises(dist.DistBackendError) as caught:
                work = (odd if rank == 2 else usual)(group=group, async_op=asynchronous)
                if asynchronous:
                    work.wait()
                dist.barrier(group)  # A rank that only sent learns of it here.
            assert all(word in str(caught.value) for word in words.split()), (name, caught.value)
            with pytest.raises(dist.DistBackendError):
                dist.barrier(group)
            assert_state(group, "COMM_ERROR")
            dist.barrier()

    run_group(ranks, main)


@pytest.mark.parametrize("ranks", [2, [1, 1]], ids=str)
@pytest.mark.parametrize("sent", [3, 500_000])
def test_a_message_of_the_wrong_size_fails_its_receiver(ranks, sent):
    def main(rank):
        if rank == 0:
            with pytest.raises(dist.DistBackendError):
                dist.send(torch.ones(sent), 1)
                dist.barrier()
            return
        tensor = torch.zeros(7)
        with pytest.raises(dist.DistBackendError, match=rf"(?s)(?=.*\b{sent}\b)(?=.*\b7\b)"):
            dist.irecv(tensor, 0).get_future().wait()
        assert not tensor.any()

    run_group(ranks, main)


@pytest.mark.parametrize("ranks", [3, [3, 1], [1, 1], [1, 2]], ids=str)
def test_survivors_name_a_killed_rank_at_once(ranks):
    died_at = forked.Value("d")

    def main(rank):
        dist.barrier()
        if rank == 1:
            if isinstance(ranks, int) and os.fork() == 0:  # Like a DataLoader's worker.
                time.sleep(20)
                os._exit(0)
            time.sleep(0.1)
            died_at.value = time.monotonic()
            os.kill(os.getpid(), signal.SIGKILL)
        with pytest.raises(dist.DistBackendError, match=r"rank 1\b"):
            dist.all_reduce(torch.ones(500_000), async_op=rank == 2).wait()
        assert time.monotonic() - died_at.value < 1

    before = set(os.listdir("/dev/shm"))
    run_group(ranks, main, lost=[1])
    assert {name for name in set(os.listdir("/dev/shm")) - before if "plait" in name} == set()


def test_ddp_raises_when_a_rank_is_killed_during_training():
    def main(rank):
        model = DistributedDataParallel(torch.nn.Linear(300, 300))
        with pytest.raises(RuntimeError, match=r"rank 1\b"):
            for step in range(10):
                loss = model(torch.ones(2, 300)).sum()
                if (rank, step) == (1, 3):
                    os.kill(os.getpid(), signal.SIGKILL)
                loss.backward()

    run_group(2, main, lost=[1])


@pytest.mark.parametrize(("ranks", "stopped"), [(3, 1), ([2, 1], 1), ([2, 1], 2)], ids=str)
def test_a_timeout_names_a_stopped_rank(ranks, stopped):
    def main(rank):
        dist.barrier()
        if rank == stopped:
            os.kill(os.getpid(), signal.SIGSTOP)
        set_timeout(0.5)
        start = time.monotonic()
        with pytest.raises(dist.DistBackendError, match=rf"rank {stopped}\b"):
            dist.all_reduce(torch.ones(4))
        assert time.monotonic() - start < 3
        assert_state(None, "TIMEOUT")

    run_group(ranks, main, lost=[stopped])


def test_a_monitored_barrier_names_every_late_rank():
    done = forked.Event()

    def main(rank):
        # Before 2.14, torch's function refuses every backend but Gloo; the group's method does not.
        owner = dist if TORCH_RELEASE >= (2, 14) else dist.group.WORLD
        owner.monitored_barrier(timeout=timedelta(seconds=20))
        if rank == 0:
            with pytest.raises(dist.DistBackendError, match=r"ranks 1(, | and )2\b"):
                owner.monitored_barrier(timeout=timedelta(seconds=0.2), wait_all_ranks=True)
            done.set()
        done.wait()

    run_group(3, main)


def test_an_error_in_a_subgroup_says_whose_ranks_it_counts():
    def main(rank):
        group = dist.new_group([1, 2])
        if rank > 0:
            with pytest.raises(dist.DistBackendError, match="global ranks 1, 2"):
                dist.all_reduce(torch.ones(rank), group=group)
        dist.barrier()

    run_group(3, main)


@everywhere
def test_abort_ends_every_ranks_calls(ranks):
    def main(rank):
        if rank == 2:
            work = dist.irecv(torch.ones(1), 0)
            threading.Timer(0.1, dist.distributed_c10d._abort_process_group).start()
        else:
            work = dist.all_reduce(torch.ones(4), async_op=True)
        with pytest.raises(dist.DistBackendError, match="abort"):
            work.get_future().wait()
        assert work.get_future_result().wait() == 2

    run_group(ranks, main, destroy=False)


def interrupted_within_a_second(wait):
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        try:
            wait()
        finally:
            time.sleep(0)  # After a wait that torch made, Python runs the handler here.
    assert time.monotonic() - start < 1.1


WAITS = {
    "blocking": lambda model: dist.all_reduce(torch.ones(4)),
    "work": lambda model: dist.barrier(async_op=True).wait(),
    "recv": lambda model: dist.recv(torch.ones(4)),
    "future": lambda model: dist.barrier(async_op=True).get_future().wait(),
    "ddp": lambda model: model(torch.ones(2)).sum().backward(),
    "new group": lambda model: dist.new_group(),
}


@pytest.mark.parametrize(("ranks", "wait"), [*((2, wait) for wait in WAITS), ([1, 1], "blocking")])
def test_ctrl_c_ends_a_wait(ranks, wait):
    done = forked.Event()

    def main(rank):
        model = DistributedDataParallel(torch.nn.Linear(2, 2))
        if rank == 0:
            interrupted_within_a_second(lambda: WAITS[wait](model))
            done.set()
        done.wait()

    run_group(ranks, main, destroy=False)


@pytest.mark.parametrize("ranks", [2, [1, 1]], ids=str)
@pytest.mark.parametrize("calls", [(dist.send, dist.recv), (dist.recv, dist.send)])
def test_an_interrupted_send_or_recv_leaves_its_tensor_alone(ranks, calls):
    reused, tried = forked.Event(), forked.Event()

    def main(rank):
        tensor = torch.zeros(300_000)
        if rank == 0:
            interrupted_within_a_second(lambda: calls[0](tensor, 1))
            tensor.fill_(7)
            reused.set()
            assert tried.wait(10)
        else:
            reused.wait()
            with pytest.raises(dist.DistBackendError, match=r"interrupted|lost its connection"):
                calls[1](tensor, 0)
            tried.set()
        assert tensor.eq(0 if rank else 7).all()

    run_group(ranks, main)


def test_a_scripts_own_signal_handler_does_not_disturb_the_calls():
    with store_file() as path:

        def main(rank):
            join(dist.FileStore(path))
            heard = []
            signal.signal(signal.SIGINT, lambda *_: heard.append(True))
            if rank == 0:
                threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
            else:
                time.sleep(0.7)
            dist.barrier(async_op=True).get_future().wait()
            dist.barrier()
            return heard

        assert run_ranks(2, main) == [[True], []]


def test_an_abort_reaches_another_host_through_a_busy_link():
    done = forked.Event()

    def main(rank):
        # At this rate the tensors take 6 s, and word of the abort is stuck behind them.
        outgoing, incoming = torch.ones(2, 2_000_000)
        works = [dist.isend(outgoing, 1 - rank), dist.irecv(incoming, 1 - rank)]
        time.sleep(0.3)
        if rank == 0:
            dist.group.WORLD.abort()
            assert done.wait(10)
            return
        start = time.monotonic()
        with pytest.raises(dist.DistBackendError):
            works[1].wait()
        assert time.monotonic() - start < 3
        done.set()

    run_group([1, 1], main, rate="10mbit")


def test_a_rank_on_another_host_that_dies_in_mid_message_is_named():
    def main(rank):
        tensor = torch.ones(3_000_000)
        dist.barrier()
        if rank == 1:
            threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGKILL]).start()
        start = time.monotonic()
        with pytest.raises(dist.DistBackendError, match=r"lost .*rank 1\b"):
            dist.all_reduce(tensor)
        assert time.monotonic() - start < 5

    run_group([1, 1], main, rate="10mbit", lost=[1])
