"""What the compiled `Model` and `Agent` ask of Python: libtorch, and other libraries' arrays."""

import ctypes
import functools
import importlib
import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from plait._errors import Error
from plait._libraries import NUMPY, library_of, library_on

Config = str | os.PathLike[str] | Mapping[str, Any]


@functools.cache
def runtime() -> int:
    """The address of the learner's runtime."""
    importlib.import_module("torch")  # It loads its libraries in the order that they need.
    from plait._torch_build import learner_library

    function = ctypes.CDLL(os.fspath(learner_library())).plait_torch_runtime
    function.restype = ctypes.c_void_p
    return int(function())


def setup(config: Config, device: Any) -> tuple[Callable[[], str | bytes], int]:
    """A function that gives a path or else a text, and the device's index, which is -1 for the CPU.

    The function runs where all ranks hear of its failure, so a bad device is raised from there too.
    """

    def cuda_index() -> int:
        return int(library_on(device, NUMPY).device.partition(":")[2] or -1)

    def read() -> str | bytes:
        cuda_index()
        if isinstance(config, Mapping):
            return json.dumps(config, indent=1, ensure_ascii=False, default=_plain).encode()
        return os.fsdecode(config)

    try:
        return read, cuda_index()
    except (Error, ValueError):
        return read, -1


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a configuration cannot hold a {type(value).__name__}")


def source(array: Any, name: str) -> Any:
    if type(array) is sys.modules["torch"].Tensor:
        try:
            return array.numpy()  # Several times quicker than the general way.
        except (RuntimeError, TypeError):
            pass
    return library_of(array, name).source(array)


def target(array: Any, name: str) -> Any:
    return library_of(array, name).target(array)


def stream(array: Any) -> int:
    return library_of(array, "the array").cuda_stream()


def like(first: Any, result: np.ndarray[Any, Any]) -> Any:
    """A result on the host, as a torch tensor if the call's first array was one."""
    torch = sys.modules["torch"]
    if not isinstance(first, torch.Tensor):
        return result
    if result.dtype.kind == "V":
        return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(result)


def empty(first: Any, shape: Sequence[int], dtype_name: str, itemsize: int) -> Any:
    return library_of(first, "the array").empty(tuple(shape), dtype_name, itemsize)
