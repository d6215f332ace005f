"""Work objects, futures, threads and the profiler."""

import gc
import resource
import threading
import weakref
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch.profiler import ProfilerActivity, profile

from c10d.harness import assert_same, backend_of, run_group, wait_until
from support.processes import forked


def test_a_blocking_call_returns_no_work():
    def main(rank):
        options = dist.AllreduceOptions()
        options.asyncOp = False
        tensor = torch.ones(2)
        assert dist.group.WORLD.allreduce([tensor], options) is None
        assert tensor.tolist() == [2, 2]

    run_group(2, main)


@pytest.mark.parametrize("ranks", [2, [1, 1]], ids=str)
def test_work_completes_without_a_wait(ranks):
    go = forked.Event()

    def main(rank):
        tensor, message = torch.ones(300_000), torch.full((3,), rank)
        if rank == 1:
            go.wait()
        works = [
            dist.all_reduce(tensor, async_op=True),
            dist.isend(message, 0) if rank else dist.irecv(message),
        ]
        futures = [work.get_future() for work in works]
        if rank == 0:
            assert not any(work.is_completed() for work in works)
            assert not any(future.done() for future in futures)
            with pytest.raises(RuntimeError, match="no result yet"):
                works[0].result()
            go.set()
        wait_until(lambda: all(work.is_completed() for work in works))
        assert_same(futures[0].value(), [torch.full_like(tensor, 2)])
        assert works[0].result()[0] is tensor
        assert works[0].get_future_result().wait() == 0
        assert futures[1].value()[0].tolist() == [1] * 3
        if rank == 0:
            assert works[1]._source_rank() == 1

    run_group(ranks, main)


def test_a_wait_that_times_out_can_be_repeated():
    go = forked.Event()

    def main(rank):
        tensor = torch.ones(2)
        if rank == 1:
            go.wait()
        work = dist.all_reduce(tensor, async_op=True)
        if rank == 0:
            with pytest.raises(dist.DistBackendError, match="Plait"):
                work.wait(timedelta(milliseconds=50))
            go.set()
        assert work.wait()
        assert tensor.tolist() == [2, 2]

    run_group(2, main)


def test_a_call_keeps_its_tensors_alive_and_then_lets_go():
    go = forked.Event()

    def main(rank):
        tensor = torch.full((1_000_000,), rank + 1.0)
        if rank == 0:
            reference = weakref.ref(tensor)
            dist.all_reduce(tensor, async_op=True)
            del tensor
            gc.collect()
            assert reference() is not None
            go.set()
            wait_until(lambda: reference() is None)
        else:
            go.wait()
            dist.all_reduce(tensor)
            assert tensor.eq(3).all()

    run_group(2, main)


@pytest.mark.parametrize("ranks", [2, [2, 1]], ids=str)
def test_callbacks_may_make_collectives_and_wait_for_them(ranks):
    def again(future):
        return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

    def main(rank):
        size = dist.get_world_size()
        futures = [
            dist.all_reduce(torch.full((n,), float(n)), async_op=True).get_future().then(again)
            for n in range(1, 40)
        ]
        for n, future in enumerate(futures, 1):
            assert future.wait().tolist() == [n * size * size] * n

    run_group(ranks, main)


def test_memory_stays_flat():
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    def main(rank):
        marks = []
        for rounds in (1000, 10_000):
            for _ in range(rounds):
                tensor = torch.ones(100)
                dist.all_reduce(tensor)
                dist.send(tensor, 0) if rank else dist.recv(tensor, 1)
                dist.all_reduce(tensor, async_op=True).get_future().then(lambda _: None)
            dist.barrier()
            marks.append(resident_bytes())
        assert marks[1] - marks[0] < 2**19

    run_group(2, main)


def test_a_callback_that_raises_fails_only_its_own_future():
    def main(rank):
        failed = dist.barrier(async_op=True).get_future().then(lambda _: 1 / 0)
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            failed.wait()
        dist.barrier()

    run_group(2, main)


def test_coalescing_gives_one_work_for_all_its_calls():
    def main(rank):
        sent, received, shared = torch.full((2,), rank), torch.full((2,), -1), torch.tensor([rank])
        with dist._coalescing_manager(device=torch.device("cpu"), async_ops=True) as calls:
            dist.irecv(received, 1 - rank)
            dist.isend(sent, 1 - rank)
            dist.broadcast(shared, 1, async_op=True)
        (work,) = calls.works
        assert len(work.get_future().wait()) == 3
        assert (received.tolist(), shared.item()) == ([1 - rank] * 2, 1)

    run_group(2, main)


def test_a_wait_releases_the_gil():
    def main(rank):
        # Each rank's main thread waits for something that only the other's second thread does.
        helper = threading.Timer(0.05, dist.send, [torch.ones(1), 1 - rank])
        helper.start()
        assert dist.recv(torch.empty(1), 1 - rank) == 1 - rank
        helper.join()

        side = dist.new_group()
        groups = [dist.group.WORLD, side] if rank else [side, dist.group.WORLD]
        helper = threading.Timer(0.05, dist.barrier, [groups[1]])
        helper.start()
        dist.barrier(groups[0])
        helper.join()

    run_group(2, main)


def test_the_profiler_sees_each_call_with_its_shape():
    def main(rank):
        tensor = torch.ones(3, 5)
        with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as profiler:
            dist.all_reduce(tensor)
            dist.broadcast(tensor, 0, async_op=True).wait()
            dist.send(tensor, 0) if rank else dist.recv(tensor, 1)
        events = [event for event in profiler.events() if ":" in event.name.replace("::", "")]
        message = "plait:send" if rank else "plait:recv"
        assert [event.name for event in events] == ["plait:all_reduce", "plait:broadcast", message]
        assert all(event.input_shapes == [[3, 5]] for event in events)

    run_group([1, 1], main)


@pytest.mark.skipif(not hasattr(dist.Work, "_get_sequence_number"), reason="torch hides them")
def test_sequence_numbers_count_the_calls():
    def main(rank):
        works = [dist.barrier(async_op=True), dist.barrier(), dist.barrier(async_op=True)]
        assert [work._get_sequence_number() for work in works[::2]] == [1, 3]
        assert backend_of()._get_sequence_number_for_group() == 3

    run_group(2, main)
