"""The entry points for numcodecs and Zarr."""

import numcodecs
import numpy as np
import pytest
import zarr

FIELD = np.random.default_rng(0).normal(size=(20, 50, 70)).cumsum(2).astype(np.float32)


def store(folder, x, zarr_format, order="C", **settings):
    """Writes `x` with a codec that is found by its name, and reads it through a new handle."""
    if zarr_format == 2:
        codecs = {"compressors": {"id": "plait", **settings}, "order": order}
    else:
        codecs = {"serializer": {"name": "plait", "configuration": settings}, "compressors": None}
    layout = {"shape": x.shape, "dtype": x.dtype, "chunks": (16, 32, 64)}
    zarr.create_array(folder, zarr_format=zarr_format, **layout, **codecs)[:] = x
    return zarr.open_array(folder)


@pytest.mark.parametrize(("zarr_format", "order"), [(2, "C"), (2, "F"), (3, "C")])
def test_a_bound_holds(tmp_path, zarr_format, order):
    array = store(tmp_path, FIELD, zarr_format, order, max_error=0.01)
    assert 0 < np.abs(array[:] - FIELD).max() <= 0.01
    assert array.nbytes_stored() < FIELD.nbytes / 2


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("dtype", [">f8", "<i2", "M8[s]"])
def test_lossless(tmp_path, zarr_format, dtype):
    x = FIELD.astype(int).astype(dtype)
    assert np.array_equal(store(tmp_path, x, zarr_format, max_error=0)[:], x)


def test_bad_settings_are_refused(tmp_path):
    with pytest.raises(ValueError, match="max_error is -1"):
        store(tmp_path / "a", FIELD, 3, max_error=-1)
    with pytest.raises(TypeError, match="little-endian"):
        store(tmp_path / "b", FIELD.astype(">f4"), 2, max_error=1)


def test_numcodecs_alone():
    codec = numcodecs.get_codec({"id": "plait", "rel_error": 1e-3, "level": "fast"})
    assert numcodecs.get_codec(codec.get_config()) == codec
    out = np.empty_like(FIELD)
    codec.decode(codec.encode(FIELD), out)
    assert np.abs(out - FIELD).max() <= 1e-3 * np.ptp(FIELD)


def test_padding_does_not_widen_a_relative_bound(tmp_path):
    x = FIELD + 1000
    assert 0 < np.abs(store(tmp_path, x, 3, rel_error=1e-3)[:] - x).max() <= 1e-3 * np.ptp(x)
