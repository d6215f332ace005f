"""The kinds of arrays that calls take, and what they refuse."""

import array
import ctypes
import datetime
import pickle
import sys

import numpy as np
import pytest

import plait
from support.groups import run_group
from support.launchers import needs_module
from support.processes import run_program, run_programs


class OnlyDLPack:
    def __init__(self, wrapped, **forced):
        self.wrapped, self.forced = wrapped, forced

    def __dlpack__(self, **options):
        return self.wrapped.__dlpack__(**options | self.forced)


class OldDLPack(OnlyDLPack):
    def __dlpack__(self, stream=None):
        return self.wrapped.__dlpack__()


class OldImmutable(bytes):
    """Like a JAX array: only its buffer says that it is read-only."""

    def __dlpack__(self, stream=None):
        return np.zeros(len(self), "u1").__dlpack__()


class NoCapsule:
    def __dlpack__(self, **options):
        return 7


def frozen(x):
    x.flags.writeable = False
    return x


def test_buffers_and_dlpack_arrays():
    def main(comm):
        assert comm.allreduce(array.array("d", [1, comm.rank])) == array.array("d", [2, 1])
        assert list(comm.allreduce((ctypes.c_int16 * 2)(1, comm.rank))) == [2, 1]
        assert comm.broadcast(bytearray(3) if comm.rank else b"abc") == b"abc"
        assert comm.allgather(memoryview(b"abcd")[comm.rank :: 2]).tobytes() == b"acbd"
        for wrap in (OnlyDLPack, OldDLPack):
            for dtype in ("?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8", "c16"):
                x = np.arange(12).reshape(3, 4).astype(dtype)
                view, expected = x[::-1, 1::2], x.copy()
                expected[:, 1::2] += x[:, 1::2]
                comm.allreduce(wrap(view))
                np.testing.assert_array_equal(x, expected)
                gathered = comm.allgather(wrap(view))
                np.testing.assert_array_equal(gathered, np.concatenate([view] * 2), strict=True)

    run_group(2, main)


def test_inputs_may_be_read_only_swapped_or_scalars():
    def main(comm):
        x = np.array([1.5, comm.rank])
        swapped = x.astype(x.dtype.newbyteorder())
        for given in (
            frozen(x),
            OnlyDLPack(x),
            swapped,
            memoryview(swapped),
            [x, swapped][comm.rank],
        ):
            assert comm.allreduce(given, out=np.empty(2)).tolist() == [3, 1]
            assert comm.iallgather(given).wait().tolist() == [1.5, 0, 1.5, 1]
        assert comm.broadcast(np.empty(2) if comm.rank else swapped).tolist() == [1.5, 0]
        comm.reduce(x if comm.rank else x.copy())
        assert comm.allgather(np.int16(comm.rank)).tolist() == [0, 1]
        assert comm.allgather(np.datetime64(comm.rank, "D"))[1] == np.datetime64("1970-01-02")
        assert comm.allreduce(np.array(2.0), "PRODUCT") == 4
        comm.barrier(timeout=datetime.timedelta(seconds=30))

    run_group(2, main)


RECORDS = np.zeros(2, "i4,f4,i4")
BAD_CALLS = [
    (lambda c, x: c.allreduce([1.0]), TypeError, "x has the type list"),
    (lambda c, x: c.allreduce(None), TypeError, "NoneType"),
    (lambda c, x: c.allgather(np.array([None])), TypeError, "dtype object"),
    (lambda c, x: c.allgather(np.zeros(1, "i4,O")), TypeError, "point into this process"),
    (lambda c, x: c.allgather(np.array(["a"], "T")), TypeError, "point into this process"),
    (lambda c, x: c.allgather(np.zeros(1, [])), TypeError, "0 bytes"),
    (lambda c, x: c.allgather(np.ma.array(x, mask=True)), TypeError, "mask"),
    (lambda c, x: c.allgather(NoCapsule()), TypeError, "gave 7"),
    (lambda c, x: c.allgather(OnlyDLPack(np.zeros(1, "M8[s]"))), ValueError, "DLPack"),
    (lambda c, x: c.allreduce(frozen(x)), ValueError, "x is read-only"),
    (lambda c, x: c.allreduce(np.float32(1)), ValueError, "read-only"),
    (lambda c, x: c.recv(b"abc"), ValueError, "out is read-only"),
    (lambda c, x: c.allreduce(OnlyDLPack(frozen(x))), ValueError, "read-only"),
    (lambda c, x: c.allreduce(OnlyDLPack(x, copy=True)), ValueError, "read-only"),
    (lambda c, x: c.allreduce(OldImmutable(4)), ValueError, "read-only"),
    (lambda c, x: c.allgather(x, out=[x, frozen(x.copy())]), ValueError, r"out\[1\] is read-only"),
    (lambda c, x: c.allreduce(x.astype(x.dtype.newbyteorder())), TypeError, "byte-swapped"),
    (lambda c, x: c.recv(RECORDS[["f0", "f2"]]), TypeError, "selection of fields"),
    (lambda c, x: c.recv(x.view("i4,i4")[["f0"]]), TypeError, "selection of fields"),
    (lambda c, x: c.allreduce(x, out=x[:3]), ValueError, "4.*3|3.*4"),
    (lambda c, x: c.allreduce(x, out=x.astype("f4")), (TypeError, ValueError), "float32"),
    (
        lambda c, x: c.allgather(np.zeros(1, "M8[s]"), out=np.zeros(2, "M8[ms]")),
        (TypeError, ValueError),
        "opaque",
    ),
    (lambda c, x: c.allreduce(x, "mean"), ValueError, "'mean'.*avg"),
    (lambda c, x: c.allreduce(x, 0), TypeError, "op is 0"),
    (lambda c, x: c.allreduce(x, "band"), (TypeError, ValueError), "band.*float64|float64.*band"),
    (lambda c, x: c.allreduce(x + 1j, "max"), (TypeError, ValueError), "complex128"),
    (lambda c, x: c.allreduce(x, "premul_sum"), ValueError, "factor"),
    (lambda c, x: c.allreduce(x, factor=2), ValueError, "only premul_sum"),
    (lambda c, x: c.broadcast(x, 2), ValueError, "root"),
    (lambda c, x: c.igather(x, -1), ValueError, "root"),
    (lambda c, x: c.send(x, 2), ValueError, "2"),
    (lambda c, x: c.isend(x, plait.ANY_SOURCE), ValueError, "-1"),
    (lambda c, x: c.irecv(x, -2), ValueError, "-2"),
    (lambda c, x: c.allgather(x, out=x), ValueError, "4"),
    (lambda c, x: c.allgather(x, counts=[4]), ValueError, "1 counts"),
    (lambda c, x: c.allgather(x, counts=[4, -4]), ValueError, "-4"),
    (lambda c, x: c.allgather(x, counts=[2**62] * 2), ValueError, "counts"),
    (lambda c, x: c.allgather(x, counts=[3, 3]), ValueError, "3"),
    (lambda c, x: c.allgather(x, out=[]), ValueError, "list of 0"),
    (lambda c, x: c.reduce_scatter(x[:3]), ValueError, "3 rows"),
    (lambda c, x: c.reduce_scatter(x, counts=[1, 2]), ValueError, "add up to 3 rows, but x has 4"),
    (lambda c, x: c.reduce_scatter([x, x], counts=[4, 4]), ValueError, "takes no counts"),
    (lambda c, x: c.alltoall(x, counts=[1, 3]), ValueError, "out_counts"),
    (lambda c, x: c.alltoall([x, x.astype("i8")]), (TypeError, ValueError), "int64"),
    (lambda c, x: c.scatter(None), ValueError, "both None"),
    (lambda c, x: c.barrier(timeout="soon"), TypeError, "'soon'"),
    (lambda c, x: c.barrier(timeout=-1), ValueError, "-1"),
    (lambda c, x: c.recv(x, timeout=float("nan")), ValueError, "nan"),
    (lambda c, x: setattr(c, "timeout", -1), ValueError, "-1"),
    (lambda c, x: setattr(c, "timeout", None), TypeError, "math.inf"),
    (lambda c, x: plait.Communicator(7), TypeError, "mpi4py"),
]


def test_a_bad_argument_raises_and_leaves_the_group_usable():
    def main(comm):
        # On one rank alone, so that anything sent would put the ranks out of step.
        for call, kind, pattern in BAD_CALLS if comm.rank == 0 else []:
            with pytest.raises(kind, match=pattern):
                call(comm, np.ones(4))
        assert comm.allreduce(np.ones(1), timeout=float("inf")) == 2

    run_group(2, main)


def test_padded_records_are_written():
    def main(comm):
        padded = np.dtype("u1,f8", align=True)
        for x in (np.empty(4, padded)[::2], plait.empty(2, padded), np.recarray(2, padded)):
            x[...] = (comm.rank, 0.5)
            assert (
                comm.broadcast(x if comm.rank else x.view(padded, np.ndarray), 1).tolist()
                == [(1, 0.5)] * 2
            )

    run_group(2, main)


def test_empty():
    x = plait.empty((3, 5), "i2")
    assert (x.shape, x.dtype, x.flags.writeable, x.ctypes.data % 64) == ((3, 5), "i2", True, 0)
    assert [plait.is_shared(y) for y in (x, x[::-1, ::2], x.copy())] == [True, True, False]
    assert (plait.empty(0).shape, plait.empty(()).dtype) == ((0,), "f8")
    with pytest.raises(TypeError, match="object"):
        plait.empty(1, object)
    with pytest.raises(ValueError, match="negative"):
        plait.empty(-1)
    with pytest.raises(plait.Error, match=str(2**60)):
        plait.empty(2**60, "u1")


def test_an_error_survives_pickling():
    error = pickle.loads(pickle.dumps(plait.Error("late", "timeout")))
    assert (isinstance(error, RuntimeError), str(error), error.code) == (True, "late", "timeout")


def test_importing_leaves_torch_alone():
    script = "import plait, sys; plait.Communicator().barrier(); assert 'torch' not in sys.modules"
    run_program([sys.executable, "-c", script])


TORCH_SCRIPT = """
import plait, pytest, torch

comm = plait.Communicator()
for dtype in (torch.float32, torch.bfloat16, torch.float8_e5m2, torch.complex64):
    x = torch.arange(4.0).reshape(2, 2).to(dtype).T
    assert comm.allreduce(x) is x and x.tolist() == [[0, 4], [2, 6]]
    gathered = comm.allgather(x)
    assert gathered.dtype == dtype and gathered.tolist() == x.tolist() * 2
assert comm.allgather(torch.ones(1).to(torch.float8_e8m0fnu)).tolist() == [1, 1]
z = torch.tensor([1j])
for x, words in ((torch.ones(1, requires_grad=True), "detach"), (z.conj(), "conjugate"),
                 (z.conj().imag, "resolve_neg")):
    with pytest.raises(ValueError, match=words):
        comm.allgather(x)
"""


def test_torch_tensors():
    needs_module("torch")
    run_programs(2, [sys.executable, "-c", TORCH_SCRIPT], timeout=120)
