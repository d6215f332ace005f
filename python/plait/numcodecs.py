"""The codec "plait" for numcodecs, and so for Zarr. Installing Plait registers it."""

from typing import Any

import numpy as np
from numcodecs.abc import Codec
from numcodecs.compat import ensure_ndarray, ndarray_copy

from plait._codec import Level, compress, decompress


class Plait(Codec):  # type: ignore[misc]
    """Takes the bounds and the level of `plait.compress`. `rel_error` is relative to each chunk."""

    codec_id = "plait"

    def __init__(
        self,
        max_error: float | None = None,
        level: Level = "small",
        rel_error: float | None = None,
    ) -> None:
        # Bad settings fail here, before they are stored with an array.
        compress(np.empty(0), max_error, level, rel_error=rel_error)
        self.max_error = None if max_error is None else float(max_error)
        self.rel_error = None if rel_error is None else float(rel_error)
        self.level = level

    def encode(self, buf: Any) -> bytes:
        # The caller reads what `decode` returns as plain memory, so both orders must survive.
        values = ensure_ndarray(buf)
        if np.isfortran(values):
            values = values.T
        if values.dtype.byteorder == ">":
            if self.max_error or self.rel_error:
                raise TypeError(f"a lossy bound needs little-endian values, not {values.dtype.str}")
            values = values.view(f"V{values.itemsize}")
        # Zarr spreads its chunks over threads itself.
        blob = compress(values, self.max_error, self.level, rel_error=self.rel_error, threads=1)
        return bytes(blob.data)

    def decode(self, buf: Any, out: Any = None) -> Any:
        values = decompress(ensure_ndarray(buf).reshape(-1).view(np.uint8), threads=1)
        return ndarray_copy(values.reshape(-1), out)
