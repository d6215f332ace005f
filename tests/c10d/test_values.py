"""Arguments that could give a wrong number without an error. Gloo gets several of them wrong."""

import math

import pytest
import torch
import torch.distributed as dist
from torch.distributed import ReduceOp

import plait.distributed
from c10d.harness import all_gather_single, assert_same, backend_of, run_group


def reduced(tensor, op=ReduceOp.SUM):
    dist.all_reduce(tensor, op)
    return tensor


def test_max_and_min_keep_nan_from_any_rank_and_position():
    def main(rank):
        for op in (ReduceOp.MAX, ReduceOp.MIN):
            tensor = torch.ones(100)
            tensor[rank::4] = math.nan
            assert reduced(tensor, op).isnan().tolist() == [True, True, True, False] * 25

    run_group(3, main)


def test_small_floats_are_accumulated_in_float32():
    def main(rank):
        large = torch.full((50,), 60_000.0, dtype=torch.float16)
        assert_same(reduced(large.clone(), ReduceOp.AVG), large)
        # In bfloat16, 256 + 1 is 256.
        tensor = torch.tensor([256, 1, 1], dtype=torch.bfloat16).roll(rank)
        assert reduced(tensor).tolist() == [258] * 3
        assert reduced(torch.ones(5).to(torch.float8_e4m3fn)).float().tolist() == [3] * 5

    run_group(3, main)


def test_bools_and_integers_reduce_to_values_of_their_type():
    def main(rank):
        flags = reduced(torch.tensor([True, rank == 0, False]))
        assert flags.view(torch.uint8).tolist() == [1, 1, 0]
        assert reduced(torch.tensor([2 + 4 * rank]), ReduceOp.AVG).tolist() == [4]
        assert reduced(torch.tensor([2**62 + rank]), ReduceOp.MAX).tolist() == [2**62 + 1]

    run_group(2, main)


def test_tensors_of_autograd_inference_mode_and_copy_on_write():
    def main(rank):
        assert reduced(torch.nn.Parameter(torch.ones(3))).tolist() == [2] * 3

        with torch.inference_mode():
            tensors = [torch.ones(2), torch.ones(3)]
        dist.group.WORLD.allreduce_coalesced(tensors).wait()
        assert torch.cat(tensors).tolist() == [2] * 5

        original = torch.ones(3)
        assert reduced(torch._lazy_clone(original)).tolist() == [2] * 3
        assert original.tolist() == [1] * 3

        assert reduced(torch.tensor(1.5)).item() == 3

    run_group(2, main)


def test_pending_signs_still_work_as_inputs_of_other_backends():
    def main(rank):
        gathered = torch.empty(2)
        negated = torch.tensor([(rank + 1) * 1j]).conj().imag
        all_gather_single(gathered, negated, group=dist.new_group(backend="gloo"))
        assert gathered.tolist() == [-1, -2]

    run_group(2, main)


def test_bad_arguments_are_refused_and_leave_the_group_usable():
    def main(rank):
        x = torch.ones(4)
        freed = torch.ones(8)[4:]
        freed.untyped_storage().resize_(0)
        group = dist.group.WORLD
        refusals = [
            (ValueError, "expanded", lambda: dist.recv(torch.ones(1).expand(4), 1 - rank)),
            (ValueError, "storage was freed", lambda: dist.all_reduce(freed)),
            (TypeError, "float32", lambda: dist.all_reduce(x, ReduceOp.BAND)),
            (TypeError, "sum is not defined", lambda: dist.all_reduce(x.to(torch.float8_e8m0fnu))),
            (ValueError, "5", lambda: group.broadcast(x, 5)),
            (ValueError, "5", lambda: group.send([x], 5, 0)),
            (ValueError, "source -1", lambda: group.recv([x], -1, 0)),
            (ValueError, "list of 2", lambda: group.allreduce([x, x])),
            (ValueError, "7", lambda: all_gather_single(torch.empty(7), x)),
            (ValueError, "3", lambda: dist.all_gather([x.clone() for _ in range(3)], x)),
            (ValueError, "3 rows", lambda: dist.all_to_all_single(*torch.ones(2, 3, 2))),
            (ValueError, r"\[1, 2\]", lambda: dist.all_to_all_single(x, x, [1, 2], [2, 2])),
            (ValueError, r"\[5, -1\]", lambda: dist.all_to_all_single(x, x, [5, -1], [2, 2])),
            (ValueError, "only be summed", lambda: dist.all_reduce(x.to_sparse(), ReduceOp.MAX)),
            (TypeError, "to_dense", lambda: backend_of().broadcast(x.to_sparse(), 0)),
        ]
        for error, words, call in refusals:
            with pytest.raises(error, match=f"Plait: .*{words}"):
                call()
        assert reduced(x).tolist() == [2] * 4

    run_group(2, main)


def test_shared_tensors():
    def main(rank):
        tensor = plait.distributed.empty((300, 1000), torch.float64, dist.group.WORLD).fill_(rank)
        assert (tensor.shape, tensor.dtype) == ((300, 1000), torch.float64)
        assert plait.distributed.is_shared(tensor[7:])
        assert not plait.distributed.is_shared(tensor.clone())
        assert reduced(tensor).eq(3).all()
        # Only some ranks' tensors are shared.
        assert reduced(tensor if rank else tensor.clone()).eq(9).all()

        grown = plait.distributed.empty(0).resize_(100_000)
        assert grown.dtype == torch.float32
        assert plait.distributed.is_shared(grown)

        with pytest.raises(ValueError, match="negative"):
            plait.distributed.empty((2, -1))
        with pytest.raises(TypeError, match=r"torch\.dtype"):
            plait.distributed.empty(2, "float32")
        with pytest.raises(torch.OutOfMemoryError, match="Plait"):
            plait.distributed.empty(2**58)
        with pytest.raises(ValueError, match="gloo"):
            plait.distributed.empty(2, group=dist.new_group(backend="gloo"))

    run_group(3, main)


def test_more_than_2_to_the_31_elements():
    count = 2**31 + 5

    def main(rank):
        # The root's tensor takes next to no memory.
        pattern = torch.arange(1, 8, dtype=torch.uint8).repeat(2**17)
        rows = count // len(pattern) + 1
        tensor = torch.empty(rows, len(pattern), dtype=torch.uint8) if rank else pattern
        dist.broadcast(tensor.expand(rows, -1), 0)
        if rank:
            assert tensor.numel() > count
            assert all(torch.equal(row, pattern) for row in (*tensor[::97], tensor[-1]))

    run_group(2, main)
