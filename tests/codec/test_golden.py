"""Files of format version 1 stay readable, and lossy streams are still written bit for bit."""

import numpy as np
import pytest

import plait
from codec.golden_values import FOLDER, STATE, STREAMS


def assert_close(y, x, bound):
    assert (y.dtype, y.shape) == (x.dtype, x.shape)
    np.testing.assert_allclose(y.astype(np.float64), x.astype(np.float64), rtol=0, atol=bound)


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream(name):
    x, bound, level = STREAMS[name]
    stored = (FOLDER / f"{name}.pltz").read_bytes()
    assert_close(plait.decompress(stored), x, bound)
    # zstd's bytes depend on its version.
    assert bound == 0 or plait.compress(x, bound, level).tobytes() == stored


def test_an_archive():
    state = plait.load(FOLDER / "state.plait")
    assert_close(state["weight"], STATE["weight"], 0.01)
    np.testing.assert_equal(state["steps"], STATE["steps"])
