"""Calls Plait's C functions, and those of any library that has their signatures."""

import ctypes
import functools
import os
from collections.abc import Sequence
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from plait import _paths, _torch_build
from plait.bench.learn.race import Timer

Array = np.ndarray[Any, Any]

TIMING_LIBRARY = _paths.BENCHMARKS / "liblearn_timing.so"
FORTRAN_LIBRARY = _paths.BENCHMARKS / "liblearn_fortran.so"
CPU = -1
DTYPES = {"float32": -1, "float64": -2, "int32": -3, "int64": -4}


class Library:
    """Its functions' names start with `prefix`. Import torch before loading one."""

    def __init__(self, file: Path | str, prefix: str, mode: int = os.RTLD_LOCAL) -> None:
        self._handle = ctypes.CDLL(str(file), mode)
        self._prefix = prefix

    def function(self, name: str) -> Any:
        return getattr(self._handle, f"{self._prefix}_{name}")

    def call(self, name: str, *arguments: Any) -> None:
        encoded = (os.fsencode(a) if isinstance(a, str | Path) else a for a in arguments)
        self.check(name, self.function(name)(*encoded))

    def check(self, name: str, result: int) -> None:
        if result != 0:
            reason = ""
            if hasattr(self._handle, "plait_last_error"):
                self._handle.plait_last_error.restype = c_char_p
                reason = f": {self._handle.plait_last_error().decode(errors='replace')}"
            raise RuntimeError(f"{self._prefix}_{name} returned {result}{reason}")

    def tensor_list(self, arrays: Sequence[Array]) -> c_void_p:
        handle = c_void_p()
        self.call("tensor_list_create", ctypes.byref(handle))
        for array in arrays:
            self.call("tensor_list_add_tensor", handle, *tensor(array), DTYPES[array.dtype.name])
        return handle


@functools.cache
def plait_library() -> Library:
    # Global, for the Fortran caller to find its functions.
    return Library(_torch_build.learner_library(), "plait", os.RTLD_GLOBAL)


def fortran_library(left_out: dict[str, str]) -> Library | None:
    """Load it after `plait_library`."""
    if FORTRAN_LIBRARY.exists():
        return Library(FORTRAN_LIBRARY, "fortran")
    left_out["Fortran"] = "this Plait was built without it"
    return None


@functools.cache
def timing_library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(TIMING_LIBRARY))
    library.run_at_peak.restype = c_int64
    return library


def tensor(array: Array) -> tuple[c_void_p, c_size_t, Any]:
    """The three arguments that stand for an array."""
    return c_void_p(array.ctypes.data), c_size_t(array.ndim), (c_int64 * array.ndim)(*array.shape)


class _Array(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("dim", c_size_t), ("shape", ctypes.POINTER(c_int64)))


class _Call(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("input", _Array),
        ("other", _Array),
        ("inputs", c_void_p),
        ("others", c_void_p),
        ("dtype", c_int),
        ("fresh", c_void_p),
        ("fresh_bytes", c_size_t),
        ("loss", c_void_p),
    )


def c_timer(
    caller: Library,
    owner: Library,
    model: str,
    inputs: Sequence[Array],
    other: Array,
    loss: Array | None = None,
) -> Timer:
    """Training if there is a `loss` to write, else inference. `owner` has the model."""
    fresh = inputs[0].copy()
    call = _Call(
        model.encode(),
        _Array(*tensor(inputs[0])),
        _Array(*tensor(other)),
        dtype=DTYPES[other.dtype.name],
        fresh=fresh.ctypes.data,
        fresh_bytes=fresh.nbytes,
        loss=None if loss is None else loss.ctypes.data,
    )
    call.borrowed = (inputs, other, loss, fresh)  # The structure holds only their addresses.
    name = "inference" if loss is None else "train"
    if len(inputs) > 1:
        call.inputs, call.others = owner.tensor_list(inputs), owner.tensor_list([other])
        name += "_multiarg"

    def timer(count: int) -> Sequence[int]:
        times = (c_int64 * count)()
        time_calls = timing_library().time_calls
        result = time_calls(caller.function(name), ctypes.byref(call), c_int64(count), times)
        owner.check(name, result)
        return times[:]

    return timer
