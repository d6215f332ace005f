"""NumPy arrays in shared memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from plait import _core


def empty(shape: int | Sequence[int], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Like `numpy.empty`, in memory that the other ranks of this host reach without a copy."""
    dtype = np.dtype(dtype)
    if dtype.hasobject:
        raise TypeError(f"the elements of dtype {dtype} point into this process; use another dtype")
    # NumPy checks the shape and works out the size, with no memory behind it.
    layout = np.broadcast_to(np.empty((), dtype), shape)
    memory = _core.shared_bytes(layout.nbytes).data
    return np.frombuffer(memory, layout.dtype).reshape(layout.shape)
