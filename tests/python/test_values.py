"""Every collective and message against NumPy."""

import functools
import itertools

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import plait
from support.groups import run_group

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
SMALL_REALS = ["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
REALS = [np.dtype(t) for t in ("f2", "f4", "f8", *(getattr(ml_dtypes, n) for n in SMALL_REALS))]
COMPLEX = [np.dtype("c8"), np.dtype("c16")]
OPAQUE = ["M8[ns]", "m8[s]", "S3", "U5", "V7", "g", "i1,>f8,(2,3)u2", ml_dtypes.int4]
UFUNCS = {
    "sum": np.add,
    "product": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "band": np.bitwise_and,
    "bor": np.bitwise_or,
    "bxor": np.bitwise_xor,
}
REDUCTIONS = [
    *itertools.product([np.dtype(bool), *INTEGERS], UFUNCS),
    *itertools.product(REALS, ["sum", "avg", "premul_sum", "product", "min", "max"]),
    *itertools.product(COMPLEX, ["sum", "avg", "premul_sum", "product"]),
]


def values(rank, shape, dtype="f4"):
    """Whole numbers, so that no order of operations rounds them. Integers overflow."""
    random, dtype = np.random.default_rng(rank), np.dtype(dtype)
    if dtype in INTEGERS:
        return random.integers(0, 2**63, shape).astype(dtype)
    numbers = random.integers(-2, 3, shape, dtype="i1")
    if dtype in COMPLEX:
        return (numbers + 1j * random.integers(-2, 3, shape)).astype(dtype)
    return numbers.astype(dtype)


def combined(arrays, op):
    dtype = arrays[0].dtype
    wide = [array.astype("f8") if dtype in REALS else array for array in arrays]
    result = functools.reduce(UFUNCS.get(op, np.add), wide)
    return {"avg": result / len(arrays), "premul_sum": result / 2}.get(op, result).astype(dtype)


def same(actual, expected):
    assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("size", [1, 2, 4])
def test_every_dtype_and_op(size):
    def main(comm):
        for (dtype, op), count in itertools.product(REDUCTIONS, [3, 1031]):
            arrays = [values(rank, count, dtype) for rank in range(size)]
            factor = 0.5 if op == "premul_sum" else None
            result = comm.allreduce(arrays[comm.rank].copy(), plait.Op(op), factor=factor)
            assert_array_equal(result, combined(arrays, op), f"{dtype} {op}", strict=True)

    run_group(size, main)


def check_reductions(comm, call, everyone, root):
    mine, total = everyone[comm.rank], sum(everyone)
    same(call("allreduce", mine, out=np.empty_like(mine)), total)
    in_place = mine.copy()
    assert call("allreduce", in_place) is in_place
    same(in_place, total)
    in_place = mine.copy()
    assert call("reduce", in_place, root) is (in_place if comm.rank == root else None)
    same(in_place, total if comm.rank == root else mine)
    same(call("reduce_scatter", mine), np.split(total, comm.size)[comm.rank])


def check_moves(comm, call, everyone, root):
    mine = everyone[comm.rank]
    parts = [np.split(array, comm.size)[comm.rank] for array in everyone]
    same(call("broadcast", mine.copy(), root), everyone[root])
    same(call("allgather", mine), np.concatenate(everyone))
    gathered = call("gather", mine, root)
    if comm.rank == root:
        same(gathered, np.concatenate(everyone))
    else:
        assert gathered is None
    same(call("scatter", mine, root), parts[root])
    only_root = mine if comm.rank == root else None
    same(call("scatter", only_root, root, out=np.empty_like(parts[root])), parts[root])
    same(call("alltoall", mine), np.concatenate(parts))

    received, before = np.empty_like(mine), (comm.rank - 1) % comm.size
    work = comm.irecv(received, before)
    call("send", mine, (comm.rank + 1) % comm.size)
    assert work.wait() == before
    same(received, everyone[before])


def blocking_and_background(comm):
    yield lambda name, *args, **options: getattr(comm, name)(*args, **options)
    yield lambda name, *args, **options: getattr(comm, f"i{name}")(*args, **options).wait()


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5])
def test_every_collective_from_empty_to_several_mebibytes(size):
    def main(comm):
        for turn, rows in enumerate([0, 1, 37, 3001, 420_001 // size]):
            everyone = [values(rank, (rows * size, 3)) for rank in range(size)]
            for call in blocking_and_background(comm):
                assert call("barrier") is None
                check_reductions(comm, call, everyone, turn % size)
                check_moves(comm, call, everyone, turn % size)

    run_group(size, main)


@pytest.mark.parametrize("size", [2, 3])
def test_arrays_in_shared_memory(size):
    def main(comm):
        def shared(array):
            copy = plait.empty(array.shape, array.dtype)
            copy[...] = array
            return copy

        call = next(blocking_and_background(comm))
        for rows, everywhere in itertools.product([0, 5, 100_003], [True, False]):
            everyone = [values(rank, rows * size) for rank in range(size)]
            if everywhere or comm.rank == 1:
                everyone[comm.rank] = shared(everyone[comm.rank])
            check_reductions(comm, call, everyone, 1)
            check_moves(comm, call, everyone, 1)
            same(comm.allreduce(shared(everyone[comm.rank])), sum(everyone))

    run_group(size, main)


@pytest.mark.parametrize("size", [1, 3, 4])
def test_uneven_parts_by_counts_and_by_lists(size):
    def main(comm):
        for scale, call in itertools.product([1, 20_011], blocking_and_background(comm)):
            # rows[i][j] go from rank i to rank j; some are empty.
            rows = scale * (np.add.outer(np.arange(size), 2 * np.arange(size) + 1) % 4)
            cuts = [np.cumsum(rows[i])[:-1] for i in range(size)]
            everyone = [values(i, (rows[i].sum(), 2)) for i in range(size)]
            mine, sent = everyone[comm.rank], np.split(everyone[comm.rank], cuts[comm.rank])
            arriving = [np.split(everyone[i], cuts[i])[comm.rank] for i in range(size)]
            joined, lengths = np.concatenate(everyone), rows.sum(axis=1)

            same(call("allgather", mine, counts=lengths), joined)
            out = call("allgather", mine, out=[np.empty_like(array) for array in everyone])
            same(np.concatenate(out), joined)
            gathered = call("gather", mine, size - 1, counts=lengths.tolist())
            assert comm.rank < size - 1 or np.array_equal(gathered, joined)

            same(call("scatter", everyone[0], counts=rows[0]), arriving[0])
            same(call("scatter", np.split(everyone[0], cuts[0])), arriving[0])
            terms = everyone[0] * (comm.rank + 1)
            total = arriving[0] * sum(range(1, size + 1))
            same(call("reduce_scatter", terms, counts=rows[0]), total)
            same(call("reduce_scatter", np.split(terms, cuts[0])), total)

            expected, coming = np.concatenate(arriving), rows[:, comm.rank]
            same(call("alltoall", mine, counts=rows[comm.rank], out_counts=coming), expected)
            same(call("alltoall", sent, out_counts=coming), expected)
            out = call("alltoall", sent, out=tuple(np.empty_like(part) for part in arriving))
            same(np.concatenate(out), expected)
        same(comm.alltoall([np.array(comm.rank)] * size), np.arange(size))

    run_group(size, main)


def layouts(array):
    """Arrays with the same values, each laid out differently."""
    rows, columns = array.shape
    unaligned = np.empty(array.nbytes + 1, "u1")[1:].view(array.dtype).reshape(array.shape)
    for view in (
        np.empty_like(array, order="F"),
        np.empty_like(array)[::-1, ::-1],
        np.empty((2 * rows, columns + 3), array.dtype)[::2, 1:-2],
        np.empty(array.shape, [("pad", "u1"), ("value", array.dtype)])["value"],
        unaligned,
        plait.empty((columns, rows), array.dtype).T,
    ):
        view[...] = array
        yield view


@pytest.mark.parametrize(("size", "rows"), [(1, 6), (3, 6), (2, 60_002)])
def test_any_strides(size, rows):
    def main(comm):
        everyone = [values(rank, (rows, 5)) for rank in range(size)]
        mine, total = everyone[comm.rank], sum(everyone)
        parts = np.concatenate([np.split(array, size)[comm.rank] for array in everyone])
        inputs, outputs = list(layouts(mine)), list(layouts(np.zeros_like(mine)))
        for turn, x in enumerate(inputs):
            # The layouts also differ between ranks.
            out = outputs[(turn + comm.rank) % len(outputs)]
            same(comm.allreduce(x, out=out), total)
            same(comm.alltoall(x, out=out), parts)
            same(comm.allgather(x[: rows // size], out=out)[-1], everyone[-1][rows // size - 1])
            work = comm.isend(x, (comm.rank + 1) % size)
            assert comm.recv(out) == (comm.rank - 1) % size
            work.wait()
            same(out, everyone[comm.rank - 1])
            same(comm.broadcast(out, size - 1), everyone[(size - 2) % size])
            same(comm.allreduce(x), total)
        repeated = np.broadcast_to(mine[0], mine.shape)
        same(comm.allreduce(repeated, out=mine.copy()), np.broadcast_to(total[0], mine.shape))
        many_axes = np.arange(256.0).reshape((2,) * 8).T
        same(comm.allreduce(many_axes.copy(order="K")), many_axes * size)

    run_group(size, main)


def random_view(random, shape, dtype):
    """A view with `shape` into a larger zeroed array, and that array."""
    order, steps = random.permutation(len(shape)), random.choice([-2, -1, 1, 1, 3], len(shape))
    whole = np.zeros([shape[axis] * abs(steps[axis]) for axis in order], dtype)
    return whole.transpose(np.argsort(order))[(*(np.s_[::step] for step in steps), ...)], whole


def test_random_views_are_written_and_nothing_beside_them():
    def main(comm):
        shared, own = np.random.default_rng(0), np.random.default_rng(comm.rank + 1)
        for _ in range(150):
            shape = shared.integers(1, 9, shared.integers(0, 6))
            dtype = shared.choice(["u1", "f2", "i4", "f8", "c16"])
            everyone = [np.asarray(values(rank, shape, dtype)) for rank in range(3)]
            (x, _), (out, whole) = (random_view(own, shape, dtype) for _ in range(2))
            x[...] = everyone[comm.rank]
            same(comm.allreduce(x, out=out), np.sum(everyone, axis=0, dtype=dtype))
            assert np.count_nonzero(whole) == np.count_nonzero(out)

    run_group(3, main)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_inputs_and_outputs_may_overlap(size):
    def main(comm):
        for part in (4, 200_003):
            everyone = [values(rank, part * size) for rank in range(size)]
            mine, total = everyone[comm.rank], sum(everyone)
            own = slice(part * comm.rank, part * (comm.rank + 1))
            for memory in (np.empty(mine.size + 1, "f4"), plait.empty(mine.size + 1, "f4")):
                low, high = memory[:-1], memory[1:]
                for x, out in ((low, low), (low, high), (high, low), (low, low[::-1])):
                    x[...] = mine
                    same(comm.allreduce(x, out=out), total)
                    x[...] = mine
                    same(comm.alltoall(x, out=out), np.concatenate([a[own] for a in everyone]))
                    x[...] = mine
                    same(comm.allgather(x[own], out=out)[own], mine[own])
                    same(out[:part], everyone[0][:part])
                    x[...] = mine
                    same(comm.reduce_scatter(x, out=out[:part]), total[own])
                    x[...] = mine
                    same(comm.scatter(x, out=out[-part:]), everyone[0][own])

    run_group(size, main)


def test_other_dtypes_are_moved_bit_for_bit():
    def main(comm):
        for dtype in map(np.dtype, OPAQUE):
            raw = [np.random.default_rng(rank).bytes(6 * dtype.itemsize) for rank in range(3)]
            gathered = comm.allgather(np.frombuffer(raw[comm.rank], dtype))
            assert (gathered.dtype, gathered.tobytes()) == (dtype, b"".join(raw))
            with pytest.raises(TypeError, match="opaque"):
                comm.allreduce(gathered)

    run_group(3, main)


def test_rounding_is_the_same_on_every_rank_and_run():
    def main(comm):
        random = np.random.default_rng(comm.rank)
        return [comm.allreduce(random.normal(size=n).astype("f4")).tobytes() for n in (9, 300_007)]

    results = run_group(5, main) + run_group(5, main)
    assert all(result == results[0] for result in results)


def test_half_precision_is_summed_in_float32():
    def main(comm):
        for dtype, large in (("f2", 2048), (ml_dtypes.bfloat16, 256)):
            for count in (1, 100_000):
                x = np.full(count, large if comm.rank == 0 else 1, dtype)
                same(comm.allreduce(x), np.full(count, large + 4, dtype))

    run_group(5, main)


def test_more_than_two_to_the_31_elements():
    count = 2**31 + 5
    marks = [0, 2**30, 2**31 - 1, 2**31, count - 1]

    def main(comm):
        x = np.zeros(count, "i1")
        x[marks] = comm.rank + 1
        comm.allreduce(x)
        assert x[marks].tolist() == [3] * 5
        x[marks] += comm.rank
        comm.broadcast(x, 1)
        assert x[marks].tolist() == [4] * 5
        x[marks] += comm.rank
        comm.send(x, 0) if comm.rank == 1 else comm.recv(x, 1)
        assert (x[marks].tolist(), np.count_nonzero(x)) == ([5] * 5, 5)

    run_group(2, main, timeout=180, call_timeout=180)
