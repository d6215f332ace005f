"""What the codec needs of an array library: views that `plait._core` takes, and new arrays.

torch and CuPy are imported only by those who pass their arrays or ask for a GPU.
"""

import ast
import functools
import importlib
import math
import sys
from typing import Any

import numpy as np

from plait._errors import Error


@functools.lru_cache(maxsize=256)
def numpy_dtype_name(dtype: np.dtype[Any]) -> str:
    """A number's name, which torch and ml_dtypes share, or else the description of a .npy file."""
    if dtype.kind in "biufc" or dtype.type.__module__ == "ml_dtypes":
        return dtype.name
    native = dtype if dtype.names else dtype.newbyteorder("=")
    return repr(np.lib.format.dtype_to_descr(native))  # type: ignore[no-untyped-call,unused-ignore]


@functools.lru_cache(maxsize=256)
def numpy_dtype(name: str, itemsize: int) -> np.dtype[Any]:
    """The reverse of `numpy_dtype_name`, for a name that may come from anywhere."""
    try:
        if not name:
            dtype = np.dtype((np.void, itemsize))
        elif not name.isidentifier():
            dtype = np.lib.format.descr_to_dtype(ast.literal_eval(name))
        elif name in np.sctypeDict:
            dtype = np.dtype(name)
        else:
            dtype = np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
        if dtype.itemsize == itemsize and not dtype.hasobject and not dtype.shape:
            return dtype
    except (
        AttributeError,
        LookupError,
        MemoryError,
        RecursionError,
        SyntaxError,
        TypeError,
        ValueError,
    ):
        pass
    raise TypeError(f"the stream holds {name[:200]}, which NumPy has no dtype for; use torch")


class Library:
    """NumPy, and the host arrays of any library without a class of its own."""

    device = "cpu"

    def cuda_stream(self) -> int:
        return 0

    def dtype_name(self, array: Any) -> str:
        dtype = getattr(array, "dtype", None)
        return numpy_dtype_name(dtype) if isinstance(dtype, np.dtype) else ""

    def source(self, array: Any) -> Any:
        """The values of `array` in a form that the codec reads; a copy only where it must be."""
        return array

    def target(self, array: Any) -> Any:
        """The memory of `array` in a form that the codec writes."""
        return array

    def empty(self, shape: tuple[int, ...], dtype_name: str, itemsize: int) -> Any:
        return np.empty(shape, numpy_dtype(dtype_name, itemsize))

    def new_buffer(self, size: int) -> Any:
        """Bytes that the codec writes, and that `finish_buffer` then takes."""
        return np.empty(size, np.uint8)

    def finish_buffer(self, buffer: Any, size: int) -> Any:
        """The first `size` bytes as an array of this library, which holds no more than those."""
        # malloc reuses a small block only if it gets it back whole. Fresh pages would cost more.
        if buffer.size < _HUGE_PAGES_FROM:
            return buffer[:size].copy()
        buffer.resize(size, refcheck=False)
        return buffer

    def to_host(self, blob: Any) -> Any:
        return blob

    def from_host(self, blob: Any) -> Any:
        return blob


class TorchOnCpu(Library):
    def __init__(self) -> None:
        self.torch = importlib.import_module("torch")
        shared = (
            "bool",
            "uint8",
            "int8",
            "int16",
            "int32",
            "int64",
            "float16",
            "float32",
            "float64",
        )
        # Going by way of NumPy is several times quicker than DLPack.
        self._in_numpy = {getattr(self.torch, name): name for name in shared}

    def dtype_name(self, array: Any) -> str:
        return self._in_numpy.get(array.dtype) or str(array.dtype).removeprefix("torch.")

    def source(self, array: Any) -> Any:
        if array.dtype in self._in_numpy:
            return array.numpy(force=True)
        return array.detach().resolve_conj().resolve_neg()

    def target(self, array: Any) -> Any:
        if array.requires_grad:
            raise ValueError("out requires a gradient; pass out.detach()")
        return array.numpy() if array.dtype in self._in_numpy else array

    def dtype(self, name: str, itemsize: int) -> Any:
        dtype = vars(self.torch).get(name)
        if not isinstance(dtype, self.torch.dtype) or dtype.itemsize != itemsize:
            raise TypeError(
                f"the stream holds {name[:200] or 'raw elements'}, which torch has no dtype for; "
                "pass it as a NumPy array"
            )
        return dtype

    def empty(self, shape: tuple[int, ...], dtype_name: str, itemsize: int) -> Any:
        dtype = self.dtype(dtype_name, itemsize)
        size = math.prod(shape) * itemsize
        if size < _HUGE_PAGES_FROM:
            return self.torch.empty(shape, dtype=dtype, device="cpu")
        return self.torch.from_numpy(np.empty(size, np.uint8)).view(dtype).reshape(shape)

    def finish_buffer(self, buffer: Any, size: int) -> Any:
        return self.torch.from_numpy(super().finish_buffer(buffer, size))


# From this size on NumPy asks for huge pages, and its memory faults in several times faster.
_HUGE_PAGES_FROM = 4 << 20


class _OnItsDevice:
    """torch exports a CUDA tensor only while the tensor's device is the current one."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    def __dlpack__(self, **options: Any) -> Any:
        with sys.modules["torch"].cuda.device(self.tensor.device):
            return self.tensor.__dlpack__(stream=-1, **options)


class TorchOnGpu(TorchOnCpu):
    def __init__(self, index: int) -> None:
        super().__init__()
        self.device = f"cuda:{index}"
        self._index = index

    def cuda_stream(self) -> int:
        return int(self.torch.cuda.current_stream(self._index).cuda_stream)

    def source(self, array: Any) -> Any:
        array = array.detach().resolve_conj().resolve_neg().contiguous()
        is_misplaced_stream = array.dtype == self.torch.uint8 and array.data_ptr() % 8 != 0
        return _OnItsDevice(array.clone() if is_misplaced_stream else array)

    def target(self, array: Any) -> Any:
        return _OnItsDevice(array)

    def empty(self, shape: tuple[int, ...], dtype_name: str, itemsize: int) -> Any:
        return self.torch.empty(shape, dtype=self.dtype(dtype_name, itemsize), device=self.device)

    def new_buffer(self, size: int) -> Any:
        return _OnItsDevice(self.empty((size,), "uint8", 1))

    def finish_buffer(self, buffer: Any, size: int) -> Any:
        return buffer.tensor[:size].clone()

    def to_host(self, blob: Any) -> Any:
        return blob.cpu()

    def from_host(self, blob: Any) -> Any:
        # By way of a copy, because torch warns about memory that is read-only.
        array = blob if isinstance(blob, self.torch.Tensor) else self.torch.tensor(_as_numpy(blob))
        return array.to(self.device)


class CuPy(Library):
    def __init__(self, index: int) -> None:
        self.cupy = importlib.import_module("cupy")
        self.device = f"cuda:{index}"
        self._index = index

    def cuda_stream(self) -> int:
        return int(self.cupy.cuda.get_current_stream(self._index).ptr)

    def source(self, array: Any) -> Any:
        if array.flags.c_contiguous and (array.itemsize > 1 or array.data.ptr % 8 == 0):
            return array
        return array.copy()

    def empty(self, shape: tuple[int, ...], dtype_name: str, itemsize: int) -> Any:
        with self.cupy.cuda.Device(self._index):
            return self.cupy.empty(shape, numpy_dtype(dtype_name, itemsize))

    def new_buffer(self, size: int) -> Any:
        return self.empty((size,), "uint8", 1)

    def finish_buffer(self, buffer: Any, size: int) -> Any:
        return buffer[:size].copy()

    def to_host(self, blob: Any) -> Any:
        return blob.get()

    def from_host(self, blob: Any) -> Any:
        with self.cupy.cuda.Device(self._index):
            return self.cupy.asarray(_as_numpy(blob))


def _as_numpy(blob: Any) -> Any:
    return np.from_dlpack(blob) if hasattr(blob, "__dlpack__") else np.asarray(memoryview(blob))


NUMPY = Library()
torch_on_cpu = functools.cache(TorchOnCpu)
_torch_on_gpu = functools.cache(TorchOnGpu)
_cupy = functools.cache(CuPy)
_DLPACK_CUDA = 2


def library_of(array: Any, name: str) -> Library:
    """The library of the argument called `name`."""
    if type(array) is np.ndarray:
        return NUMPY
    if (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor):
        if array.layout != torch.strided or not (array.is_cpu or array.is_cuda):
            raise TypeError(
                f"{name} has the layout {array.layout} on {array.device}; "
                "pass a dense tensor on the CPU or a CUDA device"
            )
        return torch_on_cpu() if array.is_cpu else _torch_on_gpu(array.get_device())
    if (cupy := sys.modules.get("cupy")) and isinstance(array, cupy.ndarray):
        return _cupy(array.device.id)
    if hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] == _DLPACK_CUDA:
        raise TypeError(
            f"{name} is a {type(array).__name__} on a GPU; "
            f"pass torch.from_dlpack({name}) or cupy.from_dlpack({name})"
        )
    return NUMPY


def library_on(device: Any, like: Library) -> Library:
    """Where an array of `like` goes on `device`. NumPy has no GPU, so torch stands in there."""
    kind, colon, number = (f"cuda:{device}" if isinstance(device, int) else str(device)).partition(
        ":"
    )
    if kind not in ("cpu", "cuda") or (colon and not number.isdecimal()):
        raise ValueError(f"device is {device!r}; give 'cpu', 'cuda' or 'cuda:N'")
    if kind == "cpu":
        return torch_on_cpu() if isinstance(like, TorchOnCpu) else NUMPY
    if isinstance(like, CuPy):
        return _cupy(int(number) if number else like.cupy.cuda.runtime.getDevice())
    cuda = importlib.import_module("torch").cuda
    count = cuda.device_count() if cuda.is_available() else 0
    if int(number or 0) >= count:
        raise Error(f"{device} cannot be used: torch sees {count} CUDA GPUs", "unavailable")
    return _torch_on_gpu(int(number) if number else cuda.current_device())
