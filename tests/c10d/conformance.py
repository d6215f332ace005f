"""What every Plait group does, wherever its ranks and tensors are.

Each rank can work out every other rank's values, and so the result that it must get.
"""

import functools
import warnings

import torch
import torch.distributed as dist
from torch.distributed import ReduceOp

from c10d.harness import all_gather_single, assert_same, reduce_scatter_single

INTEGERS = [torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8]
WIDE_UNSIGNED = [torch.uint16, torch.uint32, torch.uint64]
REALS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
COMPLEX = [torch.complex64, torch.complex128]
FLOAT8 = [torch.float8_e4m3fn, torch.float8_e5m2]
LARGE = 700_001  # More than one chunk of any route, and no multiple of anything.

CHECKS = []


def check(function):
    CHECKS.append(function)
    return function


class Rank:
    """One rank's view of a run. `call` makes a collective blocking or asynchronous."""

    def __init__(self, device, asynchronous):
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self.ranks = range(self.size)
        self.device, self.asynchronous = device, asynchronous

    def call(self, collective, *arguments, **options):
        work = collective(*arguments, async_op=self.asynchronous, **options)
        if self.asynchronous:
            work.wait()

    def values(self, rank, *shape, dtype=torch.float32):
        """Whole numbers, small enough for exact sums in every dtype."""
        generator = torch.Generator().manual_seed(rank)
        return torch.randint(0, 16, shape, generator=generator).to(dtype).to(self.device)

    def mine(self, *shape, **options):
        return self.values(self.rank, *shape, **options)

    def all(self, *shape, **options):
        return [self.values(rank, *shape, **options) for rank in self.ranks]

    def blank(self, *shape):
        return torch.full(shape, -1.0, device=self.device)


def run_all(device="cpu"):
    warnings.filterwarnings("ignore", category=FutureWarning)  # For the coalesced calls.
    for asynchronous in (False, True):
        for function in CHECKS:
            function(Rank(device, asynchronous))


@check
def all_reduce_of_any_size(r):
    for count in (0, 1, 3, 1000, 16_411, LARGE):
        tensor = r.mine(count)
        r.call(dist.all_reduce, tensor)
        assert_same(tensor, sum(r.all(count)))


@check
def all_reduce_of_any_dtype(r):
    for dtype in INTEGERS + WIDE_UNSIGNED + REALS + COMPLEX:
        tensor = r.mine(67, dtype=dtype)
        r.call(dist.all_reduce, tensor)
        assert_same(tensor.cpu(), sum(r.all(67)).cpu().to(dtype))


@check
def all_reduce_with_any_op(r):
    folds = [
        (ReduceOp.PRODUCT, torch.mul),
        (ReduceOp.MIN, torch.minimum),
        (ReduceOp.MAX, torch.maximum),
        (ReduceOp.BAND, torch.bitwise_and),
        (ReduceOp.BOR, torch.bitwise_or),
        (ReduceOp.BXOR, torch.bitwise_xor),
    ]
    for op, fold in folds:
        tensor = r.mine(33, dtype=torch.int64)
        r.call(dist.all_reduce, tensor, op)
        assert_same(tensor, functools.reduce(fold, r.all(33, dtype=torch.int64)))

    tensor = r.mine(33)
    r.call(dist.all_reduce, tensor, ReduceOp.AVG)
    torch.testing.assert_close(tensor, sum(r.all(33)) / r.size)

    for factor in (r.rank + 0.5, torch.tensor([r.rank + 0.5], device=r.device)):
        tensor = r.mine(33)
        r.call(dist.all_reduce, tensor, dist._make_nccl_premul_sum(factor))
        assert_same(tensor, sum((rank + 0.5) * r.values(rank, 33) for rank in r.ranks))


@check
def every_rank_gets_the_same_bits(r):
    tensor = torch.randn(40_001, generator=torch.Generator().manual_seed(r.rank)).to(r.device)
    r.call(dist.all_reduce, tensor)
    first = tensor.clone()
    r.call(dist.broadcast, first, 0)
    assert_same(tensor, first)


@check
def broadcast_and_reduce_from_any_root(r):
    for root, count in [*((root, 5) for root in r.ranks), (r.size - 1, LARGE)]:
        tensor = r.mine(count)
        r.call(dist.broadcast, tensor, root)
        assert_same(tensor, r.values(root, count))

        tensor = r.mine(count)
        r.call(dist.reduce, tensor, root)
        assert_same(tensor, sum(r.all(count)) if r.rank == root else r.mine(count))


@check
def any_dtype_moves(r):
    for dtype in [torch.bool, torch.int16, torch.uint32, torch.float8_e8m0fnu, *FLOAT8]:
        gathered = torch.empty(9 * r.size, dtype=dtype, device=r.device)
        r.call(all_gather_single, gathered, r.mine(9, dtype=dtype))
        expected = torch.cat([part.view(torch.uint8) for part in r.all(9, dtype=dtype)])
        assert_same(gathered.view(torch.uint8), expected)


@check
def all_gather(r):
    for lengths in ([4] * r.size, [3 * rank for rank in r.ranks], [LARGE // 4] * r.size):
        parts = [r.blank(length) for length in lengths]
        r.call(dist.all_gather, parts, r.mine(lengths[r.rank]))
        assert_same(parts, [r.values(rank, lengths[rank]) for rank in r.ranks])

    whole = r.blank(r.size, 5)
    whole[r.rank] = r.mine(5)
    r.call(all_gather_single, whole.view(-1), whole[r.rank])
    assert_same(whole, torch.stack(r.all(5)))


@check
def gather_and_scatter(r):
    root = r.size // 2
    lengths = [2 + 1000 * rank for rank in r.ranks]
    expected = [r.values(rank, lengths[rank]) for rank in r.ranks]
    parts = [r.blank(length) for length in lengths] if r.rank == root else None
    r.call(dist.gather, expected[r.rank], parts, root)
    assert_same(parts, expected if r.rank == root else None)

    part = r.blank(lengths[r.rank])
    r.call(dist.scatter, part, parts, root)
    assert_same(part, expected[r.rank])

    if hasattr(dist, "gather_single"):
        whole = r.blank(3 * r.size)
        r.call(dist.gather_single, r.mine(3), whole, root)
        assert_same(whole, torch.cat(r.all(3)) if r.rank == root else r.blank(3 * r.size))


@check
def reduce_scatter(r):
    for count in (3, LARGE // 4):
        part = r.blank(count)
        r.call(reduce_scatter_single, part, r.mine(r.size * count))
        assert_same(part, sum(r.all(r.size * count)).chunk(r.size)[r.rank])

    lengths = [5 * rank for rank in r.ranks]
    part = r.blank(lengths[r.rank])
    r.call(dist.reduce_scatter, part, list(r.mine(sum(lengths)).split(lengths)), ReduceOp.MAX)
    assert_same(part, torch.stack(r.all(sum(lengths))).amax(0).split(lengths)[r.rank])

    whole = r.mine(r.size, 7)
    r.call(reduce_scatter_single, whole[r.rank], whole.view(-1))
    assert_same(whole[r.rank], sum(r.all(r.size, 7))[r.rank])


@check
def all_to_all(r):
    whole = r.mine(r.size, 50_001)
    r.call(dist.all_to_all_single, whole, whole)
    assert_same(whole, torch.stack([theirs[r.rank] for theirs in r.all(r.size, 50_001)]))

    def block(source, destination):
        return r.values(10 * source + destination, (source + 2 * destination) % 4, 3)

    outgoing = [block(r.rank, other) for other in r.ranks]
    expected = [block(other, r.rank) for other in r.ranks]
    parts = [r.blank(*part.shape) for part in expected]
    r.call(dist.all_to_all, parts, outgoing)
    assert_same(parts, expected)

    whole = r.blank(sum(map(len, expected)), 3)
    rows = [list(map(len, expected)), list(map(len, outgoing))]
    r.call(dist.all_to_all_single, whole, torch.cat(outgoing), *rows)
    assert_same(whole, torch.cat(expected))


@check
def strided_views_leave_their_neighbours_alone(r):
    base = r.mine(6, 8, 10)
    r.call(dist.all_reduce, base[1:5, ::2, 3:].permute(2, 0, 1))
    expected = r.mine(6, 8, 10)
    expected[1:5, ::2, 3:] = sum(r.all(6, 8, 10))[1:5, ::2, 3:]
    assert_same(base, expected)

    columns = r.blank(4, r.size)
    r.call(dist.all_gather, list(columns.unbind(1)), r.mine(1).expand(4))
    assert_same(columns, torch.cat(r.all(1)).expand(4, -1))


@check
def ranks_may_differ_in_memory_order(r):
    order = torch.channels_last if r.rank % 2 else torch.contiguous_format
    tensor = r.mine(2, 3, 4, 5).contiguous(memory_format=order)
    r.call(dist.all_reduce, tensor)
    assert_same(tensor, sum(r.all(2, 3, 4, 5)))


@check
def pending_signs_count(r):
    def number(rank):
        return torch.complex(r.values(rank, 5), r.values(rank + 10, 5))

    z = number(r.rank)
    r.call(dist.all_reduce, z.conj().imag, ReduceOp.MAX)
    smallest = torch.stack([number(rank).imag for rank in r.ranks]).amin(0)
    assert_same(z, torch.complex(number(r.rank).real, smallest))

    z = number(r.rank)
    r.call(dist.reduce, z.conj() if r.rank == 0 else z, 0)
    if r.rank == 0:
        assert_same(z, number(0) + sum(number(rank).conj() for rank in r.ranks[1:]))

    outputs = [torch.zeros_like(z) for _ in r.ranks]
    r.call(dist.all_gather, [output.conj().imag for output in outputs], r.mine(5))
    assert_same([-output.imag for output in outputs], r.all(5))


@check
def sparse_all_reduce(r):
    def sparse(rank):
        rows = torch.tensor([[3, rank, 3, 9][: rank + 1 if rank != 1 else 0]], dtype=torch.int64)
        values = r.values(rank, rows.size(1), 2)
        return torch.sparse_coo_tensor(rows.to(r.device), values, (10, 2), check_invariants=True)

    tensor = sparse(r.rank)
    r.call(dist.all_reduce, tensor)
    assert tensor.is_coalesced()
    assert_same(tensor.to_dense(), sum(sparse(rank).to_dense() for rank in r.ranks))


@check
def coalesced_calls(r):
    for counts in ([3, 0, 40], [3, LARGE // 4]):
        tensors = [r.mine(count, 2).t() for count in counts]
        r.call(dist.all_reduce_coalesced, tensors)
        assert_same(tensors, [sum(r.all(count, 2)).t() for count in counts])

    tensors = [r.mine(2), r.mine(3), r.mine(1)]
    r.call(
        dist.all_reduce_coalesced, [*tensors[:2], tensors[2].expand(4 if r.device == "cpu" else 1)]
    )
    assert_same(tensors, [sum(r.all(count)) for count in (2, 3, 1)])

    outputs = [[r.blank(2), r.blank(5)] for _ in r.ranks]
    r.call(dist.all_gather_coalesced, outputs, [r.mine(2), r.mine(5)])
    assert_same(outputs, [[r.values(rank, 2), r.values(rank, 5)] for rank in r.ranks])

    for device in (None, torch.device(r.device)):
        wholes, parts = [r.blank(n * r.size) for n in (2, 5)], [r.blank(n) for n in (2, 5)]
        with dist._coalescing_manager(device=device, async_ops=r.asynchronous) as calls:
            for whole, part in zip(wholes, parts, strict=True):
                all_gather_single(whole, r.mine(len(part)))
        calls.wait()
        with dist._coalescing_manager(device=device, async_ops=r.asynchronous) as calls:
            for whole, part in zip(wholes, parts, strict=True):
                reduce_scatter_single(part, whole)
        calls.wait()
        assert_same(parts, [r.size * r.mine(n) for n in (2, 5)])


@check
def batched_messages_go_round_a_ring(r):
    after, before = (r.rank + 1) % r.size, (r.rank - 1) % r.size
    small, large = r.blank(4, 2)[:, 0], r.blank(LARGE)
    operations = [
        dist.P2POp(dist.isend, r.mine(LARGE), after, tag=1),
        dist.P2POp(dist.isend, r.mine(4), after, tag=2),
        dist.P2POp(dist.irecv, small, before, tag=2),
        dist.P2POp(dist.irecv, large, before, tag=1),
    ]
    for work in dist.batch_isend_irecv(operations):
        work.wait()
    assert_same([small, large], [r.values(before, 4), r.values(before, LARGE)])


@check
def a_receive_takes_any_source(r):
    if r.rank == 0:
        tensor, sources = r.blank(6), []
        for _ in r.ranks[1:]:
            sources.append(dist.recv(tensor, tag=7))
            assert_same(tensor, r.values(sources[-1], 6))
        assert sorted(sources) == list(r.ranks[1:])
    else:
        dist.send(r.mine(6), 0, tag=7)
    r.call(dist.barrier)


@check
def objects_travel(r):
    things = [{"rank": rank, "text": "x" * 100 * rank} for rank in r.ranks]
    gathered = [None] * r.size
    dist.all_gather_object(gathered, things[r.rank])
    assert gathered == things

    gathered = [None] * r.size if r.rank == 0 else None
    dist.gather_object(things[r.rank], gathered, dst=0)
    scattered = [None]
    dist.scatter_object_list(scattered, gathered, src=0)
    assert scattered == [things[r.rank]]

    dist.broadcast_object_list(scattered, src=r.size - 1)
    assert scattered == things[-1:]


@check
def blocking_calls_stay_behind_queued_ones(r):
    tensor = r.mine(LARGE // 4)
    works = [dist.all_reduce(tensor, ReduceOp.MAX, async_op=True) for _ in range(5)]
    other = r.mine(3)
    dist.all_reduce(other)
    assert_same(other, sum(r.all(3)))
    for work in works:
        work.wait()
    assert_same(tensor, torch.stack(r.all(LARGE // 4)).amax(0))


@check
def subgroups(r):
    members = sorted({0, r.size // 2, r.size - 1} - {1})
    group = dist.new_group(members)
    if r.rank in members:
        tensor = r.mine(8)
        r.call(dist.all_reduce, tensor, group=group)
        assert_same(tensor, sum(r.values(rank, 8) for rank in members))
        dist.destroy_process_group(group)
