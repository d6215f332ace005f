"""Making, splitting and remaking groups."""

import os
import threading
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist

import plait
import plait.distributed
from c10d.harness import TORCH_RELEASE, backend_of, join, run_group, store_file, wait_until
from support.processes import forked, run_ranks


def total(value, group=None):
    tensor = torch.tensor([value])
    dist.all_reduce(tensor, group=group)
    return tensor.item()


def test_many_groups_at_once():
    def main(rank):
        groups = [dist.new_group() for _ in range(40)]
        tensors = [torch.tensor([index + rank]) for index in range(len(groups))]
        # Groups are independent, so the ranks need not agree on an order among them.
        order = sorted(range(len(groups)), reverse=rank == 1)
        works = [dist.all_reduce(tensors[i], group=groups[i], async_op=True) for i in order]
        for work in works:
            work.wait()
        assert torch.cat(tensors).tolist() == [2 * index + 1 for index in range(len(groups))]

    run_group(2, main)


@pytest.mark.parametrize("ranks", [2, [1, 1]], ids=str)
def test_a_destroyed_group_leaves_no_thread_or_descriptor(ranks):
    def held():
        return [len(os.listdir(f"/proc/self/{what}")) for what in ("task", "fd")]

    def main(rank):
        def cycle():
            group = dist.new_group()
            dist.barrier(group, async_op=True).wait()
            dist.destroy_process_group(group)

        cycle()
        before = held()
        for _ in range(5):
            cycle()
        wait_until(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))

    run_group(ranks, main)


def test_only_a_group_that_spans_hosts_makes_an_engine():
    def main(rank):
        made = []

        def engine(store, rank, size, timeout):
            made.append(size)
            return dist.ProcessGroupGloo(store, rank, size, timeout)

        options = plait.distributed.Options(engine=engine)
        for members in ([0, 1], [1, 2]):
            group = dist.new_group(members, pg_options=options)
            if rank in members:
                assert total(rank, group) == sum(members)
        return made

    assert run_group([2, 1], main) == [[], [2], [2]]


def test_an_engine_that_is_no_backend_is_refused():
    def main(rank):
        with pytest.raises(TypeError, match=r"Options\.engine returned 'gloo'"):
            dist.new_group(pg_options=plait.distributed.Options(engine=lambda *_: "gloo"))

    run_group([1, 1], main)


@pytest.mark.skipif(TORCH_RELEASE < (2, 16), reason="older torch splits only GPU groups")
def test_split_group():
    def main(rank):
        group = dist.split_group(split_ranks=[[2, 0]], timeout=timedelta(seconds=7))
        if rank == 1:
            assert group == dist.GroupMember.NON_GROUP_MEMBER
            return
        assert (group.rank(), total(rank, group)) == (1 - rank // 2, 2)
        assert backend_of(group).options._timeout == timedelta(seconds=7)
        assert backend_of().options._timeout == timedelta(seconds=30)

    run_group([2, 1], main)


@pytest.mark.parametrize("backend", ["cpu:plait", "cpu:plait,cuda:gloo", "PLAIT"])
def test_backend_strings(backend):
    def main(rank):
        assert backend_of().name() == "plait"
        return total(rank + 1)

    assert run_group(2, main, backend=backend) == [3, 3]


def test_torchs_own_checker_can_wrap_the_backend():
    with store_file() as path:

        def main(rank):
            dist.set_debug_level(dist.DebugLevel.DETAIL)
            join(dist.FileStore(path))
            assert backend_of().wrapped_pg.name() == "plait"
            dist.barrier()
            return total(rank + 1)

        assert run_ranks(2, main) == [3, 3]


@pytest.mark.parametrize("ranks", [3, [2, 1]], ids=str)
def test_the_same_store_serves_one_group_after_another(ranks):
    with store_file() as path:

        def main(rank):
            store = dist.FileStore(path)
            for late in range(3):
                time.sleep(0.05 * (rank == late))
                join(store)
                assert total(rank + late) == 3 + 3 * late
                dist.destroy_process_group()

        run_ranks(ranks, main)


@pytest.mark.parametrize("absent", [0, 2])
def test_a_meeting_names_who_is_missing_and_its_keys_do_not_spoil_the_next(absent):
    everyone = forked.Barrier(3)
    with store_file() as path:

        def main(rank):
            store = dist.FileStore(path)
            if rank != absent:
                with pytest.raises(dist.DistBackendError, match=f"for rank {absent} to join"):
                    join(store, seconds=0.4)
                dist.distributed_c10d._world.group_count = 0  # As in a restarted process.
            everyone.wait()
            join(store)
            return total(rank)

        assert run_ranks(3, main) == [3] * 3


def test_the_stores_server_may_leave_at_once():
    def main(rank):
        dist.init_process_group("plait")
        dist.destroy_process_group()
        return threading.active_count()

    assert run_ranks(3, main) == [1] * 3


def test_a_communicator_spans_hosts_under_torchrun():
    def main(rank):
        communicator = plait.Communicator()
        tensor = torch.tensor([rank + 1.0])
        communicator.allreduce(tensor)
        return tensor.item(), communicator.engine

    assert run_ranks([2, 1], main) == [(6, "gloo")] * 3


@pytest.mark.parametrize("ranks", [2, [1, 1]], ids=str)
@pytest.mark.parametrize("destroy", [False, True])
@pytest.mark.parametrize("count", [3, 600_000])
def test_what_a_rank_sent_arrives_after_it_has_gone(ranks, destroy, count):
    def main(rank):
        tensors = torch.full((2, count), rank)
        time.sleep(0.1 * (rank == 0))
        dist.send(tensors[0], 0) if rank else dist.recv(tensors[0], 1)
        dist.broadcast(tensors[1], 1)
        assert tensors.eq(1).all()

    run_group(ranks, main, destroy=destroy)


@pytest.mark.parametrize("ranks", [2, [1, 1]], ids=str)
def test_a_forked_child_cannot_use_or_harm_its_parents_group(ranks):
    def child(pending):
        for call in (dist.barrier, lambda: dist.barrier(async_op=True), pending.wait):
            with pytest.raises(dist.DistBackendError, match="forked child"):
                call()
        dist.destroy_process_group()

    def main(rank):
        message = torch.zeros(1)
        pending = dist.irecv(message, 1 - rank)
        process = forked.Process(target=child, args=[pending])
        process.start()
        process.join()
        assert process.exitcode == 0
        dist.barrier()
        dist.send(torch.ones(1), 1 - rank)
        pending.wait()
        return total(message.item())

    assert run_group(ranks, main) == [2, 2]


def test_a_timeout_of_centuries_does_not_overflow():
    def main(rank):
        centuries = timedelta(days=100_000)
        group = dist.new_group(timeout=centuries)
        time.sleep(0.1 * rank)
        assert dist.barrier(group, async_op=True).wait(centuries)

    run_group(2, main)
