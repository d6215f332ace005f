"""DDP, FSDP2, DTensor and compiled collectives."""

import os

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed import checkpoint
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.utils._python_dispatch import TorchDispatchMode

import plait.distributed
from c10d.harness import assert_same, run_group
from c10d.training import batch, ddp_and_reference, network_and_reference, train_and_compare


@pytest.mark.parametrize("ranks", [2, [2, 1]], ids=str)
def test_ddp(ranks):
    def main(rank):
        train_and_compare(*ddp_and_reference())
        train_and_compare(*ddp_and_reference(gradient_as_bucket_view=True, static_graph=True))
        train_and_compare(*ddp_and_reference(sparse=True))
        train_and_compare(
            *ddp_and_reference(find_unused_parameters=True), use_extra=lambda rank: rank == 1
        )

    run_group(ranks, main)


def test_ddp_hooks():
    def main(rank):
        model, reference = ddp_and_reference()
        model.register_comm_hook(None, default_hooks.fp16_compress_hook)
        train_and_compare(model, reference, tolerance=1e-3)

        # This hook makes collectives in callbacks. Its rank is that of the gradients, 8 a process.
        model, reference = ddp_and_reference()
        state = powerSGD_hook.PowerSGDState(None, 16, start_powerSGD_iter=2)
        model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
        train_and_compare(model, reference, tolerance=1e-3)
        assert state.total_numel_after_compression < state.total_numel_before_compression

    run_group(2, main)


def test_ddp_joins_uneven_inputs():
    def main(rank):
        model, _ = ddp_and_reference()
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        with model.join():
            for step in range(2 + 2 * rank):
                model(batch(rank, step, "cpu")).backward()
                optimizer.step()
        return model.module.head.weight.tolist()

    first, second = run_group(2, main)
    assert first == second


def buckets_are_shared(**options):
    model, _ = ddp_and_reference(gradient_as_bucket_view=True, **options)
    for step in range(3):  # DDP makes its buckets anew after the first.
        model(batch(0, step, "cpu")).backward()
    return {plait.distributed.is_shared(parameter.grad) for parameter in model.parameters()}


def test_ddps_buckets_are_in_shared_memory_without_being_asked():
    def main(rank):
        assert buckets_are_shared() == {True}
        assert buckets_are_shared(process_group=dist.new_group(backend="gloo")) == {False}
        assert "DDP_DISABLE_COMM_MEM" not in os.environ

    run_group(2, main)


def test_ddps_own_opt_out_holds():
    results = run_group(2, lambda rank: buckets_are_shared(), env={"DDP_DISABLE_COMM_MEM": "1"})
    assert results == [{False}] * 2


class SharedArguments(TorchDispatchMode):
    """Notes for each of c10d's operators whether its first two arguments are in shared memory."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if operator.namespace == "c10d":
            self.seen.add((operator._opname, *map(plait.distributed.is_shared, arguments[:2])))
        return operator(*arguments, **(options or {}))


def sharded(mesh):
    model, reference = network_and_reference()
    for module in (model.extra, model):
        fully_shard(module, mesh=mesh)
    return model, reference


def test_fsdp2():
    def main(rank):
        mesh = init_device_mesh("cpu", (3,))
        train_and_compare(*sharded(mesh))

        model, reference = sharded(mesh)
        for module in (model.extra, model):
            module.set_allocate_memory_from_process_group_for_comm(True)
            module.set_gradient_divide_factor(3.0)
        train_and_compare(model, reference)
        with SharedArguments() as calls:
            model(batch(rank, 0, "cpu")).backward()
        assert calls.seen == {
            ("_allgather_base_", True, True),
            ("_reduce_scatter_base_", True, True),
        }

    run_group(3, main)


def test_fsdp2_replicated_across_hosts():
    def main(rank):
        mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("replicate", "shard"))
        train_and_compare(*sharded(mesh))

    run_group([2, 2], main)


def test_a_sharded_checkpoint_is_saved_in_the_background_and_loaded(tmp_path):
    def main(rank):
        model, reference = sharded(init_device_mesh("cpu", (2,)))
        checkpoint.async_save(model.state_dict(), checkpoint_id=tmp_path).result()
        for parameter in model.parameters():
            parameter.detach().zero_()
        checkpoint.load(model.state_dict(), checkpoint_id=tmp_path)
        train_and_compare(model, reference)

    run_group(2, main)


def test_dtensor():
    def main(rank):
        mesh = init_device_mesh("cpu", (3, 1), mesh_dim_names=("wide", "alone"))
        whole = torch.arange(70.0).view(7, 10)
        tensor = distribute_tensor(whole + rank, mesh, [Shard(0), Replicate()])
        assert_same(tensor.redistribute(mesh, [Shard(1), Shard(0)]).full_tensor(), whole)
        assert_same((tensor.t() @ tensor).full_tensor(), whole.t() @ whole)
        partial = DTensor.from_local(whole, mesh["wide"], [Partial()])
        assert_same(partial.redistribute(placements=[Shard(1)]).full_tensor(), 3 * whole)

        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(10, 6), torch.nn.Linear(6, 2))
        expected = model(whole)
        parallelize_module(model, mesh["wide"], {"0": ColwiseParallel(), "1": RowwiseParallel()})
        torch.testing.assert_close(model(whole) + 0, expected)

    run_group(3, main)


def test_functional_collectives_under_compile():
    def exchange(x):
        group = dist.group.WORLD
        gathered = functional.all_gather_tensor(functional.all_reduce(x, "avg", group), 0, group)
        scattered = functional.reduce_scatter_tensor(gathered, "sum", 0, group)
        return functional.all_to_all_single(scattered + x, None, None, group) + 1

    def main(rank):
        compiled = torch.compile(exchange, backend="aot_eager", fullgraph=True)
        x = torch.tensor([1.0, 2.0]) + 10 * rank
        assert_same(compiled(x), exchange(x))
        return compiled(x).tolist()

    assert run_group(2, main) == [[14, 24], [17, 27]]
