"""What the files in golden/ hold. Running this writes those that are missing.

A golden file never changes: a later Plait must still read it.
"""

from pathlib import Path

import ml_dtypes
import numpy as np

import plait

FOLDER = Path(__file__).with_name("golden")


def values(shape, dtype, noise):
    """A bowl with noise and a few values that no grid holds, from exact arithmetic alone."""
    bowl = sum((axis - 9) ** 2 for axis in np.indices(shape)) % 4001 / 64
    hashed = np.arange(bowl.size).reshape(shape) ** 2 * 40503 % 65521
    x = (bowl + 100 + hashed * noise / 65536).astype(dtype)
    x.reshape(-1)[[5, 6, 7, -1]] = [np.nan, np.nan, -np.inf, float(ml_dtypes.finfo(dtype).max)]
    return x


# For each: the values, the bound and the level.
STREAMS = {
    "float32_small_3d": (values((5, 30, 31), np.float32, 0), 1.0, "small"),
    "float32_fast_2d": (values((17, 250), np.float32, 0.5), 0.1, "fast"),
    "float32_binary_grid": (values((300,), np.float32, 1), 2e-5, "small"),
    "float32_verbatim": (values((40,), np.float32, 1), 1e-30, "small"),
    "float64_small": (values((400,), np.float64, 1), 1e-3, "small"),
    "float16_fast": (values((401,), np.float16, 1), 0.3, "fast"),
    "bfloat16_small": (values((12, 33), ml_dtypes.bfloat16, 1), 0.6, "small"),
    "int32_lossless": (np.arange(999, dtype=np.int32) // 7, 0, "small"),
    "named_lossless": (np.arange(50).astype("datetime64[s]"), 0, "small"),
}
STATE = {"weight": values((3, 40), np.float32, 1), "steps": [np.arange(3), (None, 2.5, "x")]}

if __name__ == "__main__":
    for name, (x, bound, level) in STREAMS.items():
        if not (path := FOLDER / f"{name}.pltz").exists():
            path.write_bytes(plait.compress(x, bound, level))
    if not (path := FOLDER / "state.plait").exists():
        plait.save(STATE, path, 0.01)
