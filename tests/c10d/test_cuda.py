"""CUDA tensors, with two ranks on one GPU."""

import pytest
import torch
import torch.distributed as dist
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

from c10d import conformance
from c10d.harness import run_group
from c10d.training import ddp_and_reference, network_and_reference, train_and_compare

# Counting devices does not start CUDA, which would not survive the fork of the ranks.
pytestmark = pytest.mark.skipif(torch.cuda.device_count() == 0, reason="there is no CUDA device")

COUNT = 4_000_000


def stall():
    """Keeps the current stream busy for about 0.1 s."""
    torch.cuda._sleep(200_000_000)


@pytest.mark.parametrize("ranks", [2, [1, 1]], ids=str)
def test_conformance(ranks):
    run_group(ranks, lambda rank: conformance.run_all("cuda"), timeout=120)


def test_a_call_follows_the_callers_stream_and_other_streams_see_its_result():
    def main(rank):
        producer, consumer = torch.cuda.Stream(), torch.cuda.Stream()
        for finish in (None, lambda work: work.wait(), lambda work: work.get_future().wait()):
            with torch.cuda.stream(producer):
                tensor = torch.zeros(COUNT, device="cuda")
                stall()
                tensor.fill_(rank + 1)
                work = dist.all_reduce(tensor, async_op=finish is not None)
            with torch.cuda.stream(consumer):
                if finish:
                    finish(work)
                assert tensor.eq(3).all()

    run_group(2, main)


def test_a_result_lands_after_the_streams_earlier_use_of_the_tensor():
    def main(rank):
        def message(tensor):
            return dist.recv(tensor, 0) if rank else dist.send(tensor, 1)

        for call in (lambda tensor: dist.broadcast(tensor, 0), message):
            tensor = torch.full((COUNT,), float(rank), device="cuda")
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda.synchronize()
                if rank == 1:
                    stall()
                earlier = tensor.clone()
                call(tensor)
                assert earlier.eq(rank).all()
                assert tensor.eq(0).all()

    run_group(2, main)


def test_a_waiter_sees_what_a_callback_queued():
    def double_slowly(future):
        stall()
        return future.value()[0].mul_(2)

    def main(rank):
        tensor = torch.ones(COUNT, device="cuda")
        future = dist.all_reduce(tensor, async_op=True).get_future().then(double_slowly)
        with torch.cuda.stream(torch.cuda.Stream()):
            assert future.wait().eq(4).all()

    run_group(2, main)


def test_one_rank_may_use_the_cpu():
    def main(rank):
        tensor = torch.ones(5, device="cuda" if rank else "cpu")
        dist.all_reduce(tensor)
        return tensor.tolist()

    assert run_group(2, main) == [[2] * 5] * 2


def test_ddp():
    def main(rank):
        train_and_compare(*ddp_and_reference("cuda"))
        train_and_compare(*ddp_and_reference("cuda", sparse=True))
        with torch.cuda.stream(torch.cuda.Stream()):
            model, reference = ddp_and_reference("cuda", find_unused_parameters=True)
            model.register_comm_hook(None, default_hooks.fp16_compress_hook)
            train_and_compare(model, reference, use_extra=lambda rank: rank == 1, tolerance=1e-3)

    run_group(2, main)


def test_fsdp2_on_a_mesh_that_is_split_from_a_bound_group():
    def main(rank):
        mesh = init_device_mesh("cuda", (1, 2), mesh_dim_names=("replicate", "shard"))
        model, reference = network_and_reference("cuda")
        for module in (model.extra, model):
            fully_shard(module, mesh=mesh)
        train_and_compare(model, reference)
        dist.new_group([0])

    run_group(2, main, options={"device_id": torch.device("cuda", 0)}, env={"LOCAL_RANK": "0"})
