"""Compression of arrays. docs/compression.md is the manual."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from plait import _core
from plait._libraries import library_of, library_on

Level = Literal["small", "fast"]


def compress(
    x: Any,
    max_error: float | None = None,
    level: Level = "small",
    *,
    rel_error: float | None = None,
    out: Any = None,
    threads: int = 0,
) -> Any:
    """Compresses an array into a 1-D uint8 array of the same library, on the same device.

    No finite value changes by more than `max_error`, or by more than `rel_error` times the range
    of the finite values. NaN and infinities are kept. A bound of 0 is lossless and takes any dtype.

    `out` needs `max_compressed_bytes(x)` bytes, and the result is then a view of its start.
    `threads` is the most CPU threads to use, and 0 means all cores.
    """
    bound = the_bound(max_error, rel_error)
    library = library_of(x, "x")
    values, dtype_name = library.source(x), library.dtype_name(x)
    if out is None:
        buffer = library.new_buffer(_core.max_compressed_bytes(values, dtype_name))
    else:
        buffer = library_of(out, "out").target(out)
    is_relative, stream = max_error is None, library.cuda_stream()
    size = _core.compress_into(
        values, dtype_name, buffer, bound, is_relative, level, threads, stream
    )
    if out is None:
        return library.finish_buffer(buffer, size)
    return (out if hasattr(out, "shape") else memoryview(out))[:size]


def the_bound(max_error: float | None, rel_error: float | None) -> float:
    """The one of the two that was given."""
    bound = rel_error if max_error is None else max_error
    if bound is None or (max_error is not None and rel_error is not None):
        raise TypeError("give either max_error or rel_error; max_error=0 is lossless")
    if not hasattr(bound, "__float__"):
        name = "rel_error" if max_error is None else "max_error"
        raise TypeError(f"{name} is {bound!r}; give a number")
    return float(bound)


def max_compressed_bytes(x: Any) -> int:
    """The size of an `out` that `compress(x, ...)` takes: at most 1% more than x, and a header."""
    library = library_of(x, "x")
    return _core.max_compressed_bytes(library.source(x), library.dtype_name(x))


def decompress(
    blob: Any, device: Any = None, out: Any = None, *, rows: slice | None = None, threads: int = 0
) -> Any:
    """The array that `blob` holds, in the library and on the device of `blob`. Bytes give NumPy.

    With `device` or `out`, the compressed bytes move to that device and are decoded there. `rows`
    is a slice of the first axis, and only the chunks around those rows are read.
    A stream that is cut, damaged or foreign raises `plait.Error` with the code "corrupt_data".
    """
    holder = library = library_of(blob, "blob")
    if out is not None:
        library = library_of(out, "out")
        if device is not None and library_on(device, library).device != library.device:
            raise ValueError(f"device is {device}, but out is on {library.device}")
    elif device is not None:
        library = library_on(device, holder)
    cuda_stream = library.cuda_stream()
    if holder.device != library.device or holder.cuda_stream() != cuda_stream:
        blob = library.from_host(holder.to_host(blob))
        holder = library_of(blob, "blob")
    stream = _core.Compressed(holder.source(blob), threads, cuda_stream)

    first, shape = (0, stream.shape) if rows is None else select_rows(stream.shape, rows)
    dtype_name = stream.dtype.decode(errors="replace")
    if out is None:
        out = library.empty(shape, dtype_name, stream.itemsize)
    else:
        _check_out(out, shape, library.dtype_name(out), dtype_name)
    stream.read(first, library.target(out))
    return out


def select_rows(shape: tuple[int, ...], rows: slice) -> tuple[int, tuple[int, ...]]:
    """The number of the first element of `rows`, and their shape."""
    if not isinstance(rows, slice) or rows.step not in (None, 1):
        raise ValueError(f"rows is {rows!r}; give a slice without a step, such as slice(10, 20)")
    if not shape:
        raise ValueError("rows is given, but the stream holds a single value with no axes")
    wanted = range(shape[0])[rows]
    return wanted.start * math.prod(shape[1:]), (len(wanted), *shape[1:])


def _check_out(out: Any, shape: tuple[int, ...], own_dtype: str, dtype: str) -> None:
    if not hasattr(out, "shape") or isinstance(out, memoryview):
        raise TypeError(f"out has the type {type(out).__name__}; pass an array")
    if own_dtype and dtype and own_dtype != dtype:
        raise TypeError(f"out holds {own_dtype}; it must hold the stream's {dtype[:200]}")
    if out.shape != shape:
        raise ValueError(f"out has the shape {tuple(out.shape)}; it must have the shape {shape}")


@dataclass(frozen=True)
class Description:
    """What the header of a compressed stream says."""

    shape: tuple[int, ...]
    dtype: str
    itemsize: int
    max_error: float
    level: str  # "small", "fast" or "lossless"


def describe(blob: Any) -> Description:
    """Reads and checks the header of a stream, and decodes nothing."""
    library = library_of(blob, "blob")
    stream = _core.Compressed(library.source(blob), 0, library.cuda_stream())
    dtype = stream.dtype.decode(errors="replace")
    return Description(stream.shape, dtype, stream.itemsize, stream.max_error, stream.level)
