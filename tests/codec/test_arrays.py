"""plait.compress and plait.decompress on the CPU. The C++ tests cover the codec's own paths."""

import math
import pickle
import subprocess
import sys
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import plait

FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def field(shape=(6, 40, 50), dtype=np.float32):
    waves = sum(np.sin(axis / 7) for axis in np.indices(shape))
    return (waves + np.random.default_rng(0).normal(0, 0.01, shape)).astype(dtype)


def assert_within(x, y, bound):
    """In exact arithmetic."""
    assert (y.shape, y.dtype) == (x.shape, x.dtype)
    with np.errstate(invalid="ignore"):
        before, after = x.astype(np.float64), y.astype(np.float64)
    finite = np.isfinite(before)
    assert x[~finite].tobytes() == y[~finite].tobytes()
    for a, b in zip(before[finite].tolist(), after[finite].tolist(), strict=True):
        assert abs(Fraction(a) - Fraction(b)) <= bound


@seeded
@given(
    data=st.data(),
    dtype=st.sampled_from(FLOATS),
    bound=st.floats(0, allow_infinity=False) | st.floats(1e-6, 1),
    level=st.sampled_from(["small", "fast"]),
)
def test_any_bits_keep_any_bound(data, dtype, bound, level):
    shapes = hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=9)
    x = data.draw(hnp.arrays(f"u{np.dtype(dtype).itemsize}", shapes)).view(dtype)
    before = x.tobytes()
    blob = plait.compress(x, bound, level)
    assert x.tobytes() == before
    assert blob.size <= plait.max_compressed_bytes(x)
    assert_within(x, plait.decompress(blob), bound)


@seeded
@given(hnp.arrays(hnp.nested_dtypes(max_leaves=3), hnp.array_shapes(min_dims=0, max_side=4)))
def test_a_bound_of_zero_keeps_any_dtype(x):
    y = plait.decompress(plait.compress(x, 0).tobytes())
    native = x if x.dtype.names else x.astype(x.dtype.newbyteorder("="))
    assert (y.shape, y.dtype, y.tobytes()) == (x.shape, native.dtype, native.tobytes())


@pytest.mark.parametrize("dtype", [np.longdouble, ml_dtypes.int4, ml_dtypes.float8_e5m2, "V7"])
def test_rare_dtypes(dtype):
    x = np.arange(7 * 16 * 3, dtype=np.uint8).view(dtype)
    y = plait.decompress(plait.compress(x, 0))
    assert (y.dtype, y.tobytes()) == (x.dtype, x.tobytes())


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_relative_bound_is_a_share_of_the_finite_range(dtype):
    x = field((40, 50), dtype)
    x[0, :4] = [np.nan, np.inf, -5, 11]
    blob = plait.compress(x, rel_error=2**-8)
    name, size = np.dtype(dtype).name, x.itemsize
    assert plait.describe(blob) == plait.Description((40, 50), name, size, 2**-4, "small")
    assert_within(x, plait.decompress(blob), 2**-4)
    assert blob.size < x.size


def test_the_layout_in_memory_changes_no_byte():
    x = field()
    spread = np.zeros((6, 40, 100), np.float32)
    spread[::-1, :, ::2] = x
    forms = [np.asfortranarray(x), x.astype(">f4"), spread[::-1, :, ::2], torch.tensor(x), x.data]
    for form in forms:
        assert np.array_equal(plait.compress(form, 1e-3), plait.compress(x, 1e-3))


def test_the_shape_helps():
    x = field((16, 64, 64))
    assert plait.compress(x, 0.02).size < 0.9 * plait.compress(x.ravel(), 0.02).size


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(), (0, 3), (300, 7), (1 << 21,)])
def test_torch_gives_torch(dtype, shape):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(dtype).requires_grad_()
    blob = plait.compress(x, 0.01)
    assert (blob.dtype, blob.dim()) == (torch.uint8, 1)
    assert blob.untyped_storage().nbytes() == len(blob)
    y = plait.decompress(blob)
    assert (y.dtype, y.shape) == (dtype, shape)
    assert ((y.double() - x.double()).abs() <= 0.01).all()
    as_numpy = plait.decompress(blob.numpy().tobytes())
    assert np.array_equal(as_numpy.astype(np.float64), y.double().numpy())


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.uint16, torch.complex64, torch.float8_e4m3fn, torch.float8_e8m0fnu]
)
def test_other_torch_dtypes_are_lossless(dtype):
    x = (torch.arange(64, dtype=torch.uint8) % 2).view(dtype)
    y = plait.decompress(plait.compress(x, 0))
    assert y.dtype == dtype
    assert torch.equal(y.view(torch.uint8), x.view(torch.uint8))


def test_lazy_torch_views_count_as_their_values():
    x = torch.tensor([1 + 2j, 3 - 4j]).conj()
    assert torch.equal(plait.decompress(plait.compress(x, 0)), x)
    assert plait.decompress(plait.compress(x.imag, 0)).tolist() == [-2, 4]


def test_buffers_are_reused():
    x = field()
    expected = plait.compress(x, 1e-3)
    room = plait.max_compressed_bytes(x)
    for out in (np.empty(room, np.uint8), bytearray(room), torch.empty(room, dtype=torch.uint8)):
        blob = plait.compress(x, 1e-3, out=out)
        assert np.array_equal(blob, expected)
        assert np.shares_memory(np.asarray(blob), np.asarray(out))
    for out in (np.empty(x.shape, np.float32, order="F"), torch.empty(x.shape)):
        assert plait.decompress(expected, out=out) is out
        assert np.array_equal(out, plait.decompress(expected))


@pytest.mark.parametrize("rows", [slice(2, 5), slice(-1, None), slice(4, 99), slice(5, 2)])
@pytest.mark.parametrize("bound", [0, 1e-3])
def test_rows(rows, bound):
    blob = plait.compress(field(), bound)
    assert np.array_equal(plait.decompress(blob, rows=rows), plait.decompress(blob)[rows])


X = field()
BLOB = plait.compress(X, 1e-3)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: plait.compress(X), TypeError, "either max_error or rel_error"),
        (lambda: plait.compress(X, 1, rel_error=1), TypeError, "either max_error or rel_error"),
        (lambda: plait.compress(X, "fast"), TypeError, "max_error is 'fast'"),
        (lambda: plait.compress(X, -1), ValueError, "max_error is -1"),
        (lambda: plait.compress(X, rel_error=math.nan), ValueError, "rel_error is nan"),
        (lambda: plait.compress(np.arange(3), 0.5), TypeError, "dtype is int64"),
        (lambda: plait.compress(X, 1, "best"), ValueError, "level is 'best'"),
        (lambda: plait.compress(X, 1, threads=-1), ValueError, "threads is -1"),
        (lambda: plait.compress([1.0], 1), TypeError, "type list"),
        (lambda: plait.compress(np.array([None]), 0), TypeError, "dtype object"),
        (lambda: plait.compress(np.ma.array(X), 1), TypeError, "masked"),
        (lambda: plait.compress(torch.eye(2).to_sparse(), 1), TypeError, "dense tensor"),
        (lambda: plait.compress(np.broadcast_to(0.0, 1 << 40), 1), ValueError, "at most"),
        (lambda: plait.compress(X, 1, out=bytearray(9)), ValueError, "needs room for"),
        (lambda: plait.compress(X, 1, out=np.empty(1 << 16)), TypeError, "1-D uint8"),
        (lambda: plait.compress(X, 1, None), ValueError, "level is 'None'"),
        (lambda: plait.decompress(None), TypeError, "type NoneType"),
        (lambda: plait.decompress(X), TypeError, "1-D uint8"),
        (lambda: plait.decompress(BLOB, out=np.empty(X.shape)), TypeError, "stream's float32"),
        (lambda: plait.decompress(BLOB, out=X.T.copy()), ValueError, "must have the shape"),
        (lambda: plait.decompress(BLOB, rows=slice(0, 4, 2)), ValueError, "without a step"),
        (lambda: plait.decompress(BLOB, "tpu"), ValueError, "device is 'tpu'"),
        (lambda: plait.decompress(BLOB, "cuda:99"), plait.Error, "cuda:99 cannot be used"),
        (lambda: plait.decompress(b""), plait.Error, "cut short"),
        (lambda: plait.decompress(BLOB[:-4]), plait.Error, "cut short"),
        (lambda: plait.decompress(pickle.dumps(X)), plait.Error, "not a stream"),
        (lambda: plait.decompress(np.append(BLOB[:-1], ~BLOB[-1])), plait.Error, "damaged"),
    ],
)
def test_bad_input_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("name", ["'|O'", "object", "'<f4'", "[(", "[('a', '|O')]", "finfo"])
def test_a_forged_dtype_is_refused(name):
    x, blob = np.zeros(4, "V8"), np.empty(200, np.uint8)
    size = plait._core.compress_into(x, name, blob, 0, False, "small", 0, 0)
    with pytest.raises(TypeError, match="no dtype for"):
        plait.decompress(blob[:size])


def test_numpy_users_never_import_torch():
    code = (
        "import plait as p, sys; p.decompress(p.compress(b'x', 0)); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
