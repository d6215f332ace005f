"""The files that `plait compress` takes. Each is a header followed by arrays with no gaps."""

import io
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from plait._libraries import numpy_dtype, numpy_dtype_name
from plait.files.archive import Entry

_SAFETENSORS_DTYPES = {
    "BOOL": ("bool", 1),
    "BF16": ("bfloat16", 2),
    "C64": ("complex64", 8),
    "F8_E4M3": ("float8_e4m3fn", 1),
    "F8_E5M2": ("float8_e5m2", 1),
    **{f"F{bits}": (f"float{bits}", bits // 8) for bits in (16, 32, 64)},
    **{f"I{bits}": (f"int{bits}", bits // 8) for bits in (8, 16, 32, 64)},
    **{f"U{bits}": (f"uint{bits}", bits // 8) for bits in (8, 16, 32, 64)},
}
_SAFETENSORS_HEADER_LIMIT = 100_000_000


@dataclass(frozen=True)
class Source:
    kind: str
    header: bytes
    entries: Sequence[Entry]

    def starts(self) -> Iterator[tuple[Entry, int]]:
        """Each array, with its place in the file."""
        offset = len(self.header)
        for entry in self.entries:
            yield entry, offset
            offset += entry.nbytes


def read_pieces(file: BinaryIO, entry: Entry, offset: int) -> Iterator[NDArray[Any]]:
    layout = np.broadcast_to(np.empty((), numpy_dtype(entry.dtype, entry.itemsize)), entry.shape)
    file.seek(offset)
    for cut in entry.cuts():
        piece = np.empty(layout[(*cut, ...)].shape, layout.dtype)
        if file.readinto(bytes_of(piece)) != piece.nbytes:  # type: ignore[attr-defined]
            raise OSError(f"{file.name} shrank while it was read")
        yield piece.byteswap(inplace=True) if entry.swapped else piece


def bytes_of(piece: NDArray[Any]) -> memoryview:
    return piece.reshape(-1).view(np.uint8).data


def find_source(
    file: BinaryIO, path: Path, dtype: np.dtype[Any] | None, shape: Sequence[int] | None
) -> Source:
    """Tells the format by the content. Only a raw file needs `dtype`, and may have `shape`."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start = file.read(9)
    file.seek(0)
    has_header = start.startswith(np.lib.format.MAGIC_PREFIX) or _is_safetensors(start)
    if (dtype is not None or shape is not None) and has_header and path.suffix in _SUFFIXES:
        raise ValueError(f"{path} tells its own dtype and shape; leave out --dtype and --shape")
    if start.startswith(np.lib.format.MAGIC_PREFIX):
        source = _npy(file, path)
    elif dtype is not None:
        source = _raw(path, size, dtype, shape)
    elif has_header:
        source = _safetensors(file, path)
    elif start.startswith((b"PK\3\4", b"PLTZ")):
        raise ValueError(
            f"{path} is an archive, such as a .plait, .npz or torch.save file; "
            "to compress what it holds, load it in Python and pass it to plait.save"
        )
    else:
        raise ValueError(
            f"{path} is neither a .npy nor a .safetensors file; for a raw array, give --dtype"
        )
    expected = len(source.header) + sum(entry.nbytes for entry in source.entries)
    if size != expected:
        trouble = "is cut short" if size < expected else "has more after its data"
        raise ValueError(f"{path} {trouble}: it has {size} bytes, and should have {expected}")
    return source


_SUFFIXES = (".npy", ".safetensors")


def _is_safetensors(start: bytes) -> bool:
    return start[8:] == b"{" and int.from_bytes(start[:8], "little") <= _SAFETENSORS_HEADER_LIMIT


def _single(dtype: np.dtype[Any], shape: Sequence[int], fortran_order: bool = False) -> Entry:
    if dtype.hasobject or dtype.itemsize == 0 or dtype.shape:
        raise ValueError(f"the dtype {dtype} has no plain bytes to compress; convert it to numbers")
    stored_shape = tuple(reversed(shape) if fortran_order else shape)
    swapped = dtype.byteorder == ">"
    return Entry("", numpy_dtype_name(dtype), dtype.itemsize, stored_shape, fortran_order, swapped)


def _npy(file: BinaryIO, path: Path) -> Source:
    npy: Any = np.lib.format
    readers = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}
    try:
        if reader := readers.get(npy.read_magic(file)):
            shape, fortran_order, dtype = reader(file)
            header_bytes = file.tell()
        else:
            array = np.load(path, mmap_mode="r")  # NumPy's only public way to a newer header.
            shape, fortran_order, dtype = array.shape, np.isfortran(array), array.dtype
            header_bytes = array.offset
    except Exception as error:  # Python's parser is behind this, with all its kinds of error.
        raise ValueError(f"the .npy header of {path} cannot be read: {error}") from None
    file.seek(0)
    return Source("npy", file.read(header_bytes), [_single(dtype, shape, fortran_order)])


def _raw(path: Path, size: int, dtype: np.dtype[Any], shape: Sequence[int] | None) -> Source:
    if shape is None and dtype.itemsize and size % dtype.itemsize:
        raise ValueError(f"{path} has {size} bytes, which is no whole number of {dtype} values")
    shape = [size // max(dtype.itemsize, 1)] if shape is None else shape
    return Source("raw", b"", [_single(dtype, shape)])


def _safetensors(file: BinaryIO, path: Path) -> Source:
    prefix = file.read(8)
    text = file.read(int.from_bytes(prefix, "little"))
    entries, end = [], 0
    try:
        tensors = [item for item in json.loads(text).items() if item[0] != "__metadata__"]
        for name, tensor in sorted(tensors, key=lambda item: item[1]["data_offsets"]):
            first, last = tensor["data_offsets"]
            # Types that pack several values in a byte, and newer ones, are kept as their bytes.
            dtype, itemsize = _SAFETENSORS_DTYPES.get(tensor["dtype"], ("uint8", 1))
            shape = tensor["shape"] if tensor["dtype"] in _SAFETENSORS_DTYPES else [last - first]
            is_sound = all(type(extent) is int and extent >= 0 for extent in shape)
            if not is_sound or first != end or last - first != math.prod(shape) * itemsize:
                raise ValueError(f"the offsets of {name} do not match its shape and neighbours")
            entries.append(Entry(name, dtype, itemsize, tuple(shape)))
            end = last
    except (LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"the .safetensors header of {path} is cut or damaged: {error}") from None
    return Source("safetensors", prefix + text, entries)
