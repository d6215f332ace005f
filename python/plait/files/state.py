"""State dicts, without pickle."""

import contextlib
import functools
import math
import os
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from plait._codec import Level, decompress, describe, the_bound
from plait._errors import Error
from plait._libraries import NUMPY, Library, TorchOnCpu, library_of, library_on, torch_on_cpu
from plait.files import archive
from plait.files.atomic import new_file


def save(
    state: Any,
    path: str | os.PathLike[str],
    max_error: float | None = None,
    level: Level = "small",
    *,
    rel_error: float | None = None,
    threads: int = 0,
) -> None:
    """Writes arrays, numbers, strings and None, nested in dicts, lists and tuples.

    Without a bound nothing is lost. A bound applies to each floating-point array that has an axis,
    and all else stays exact. An existing file is replaced only once the new one is whole.
    """
    is_lossless = max_error is None and rel_error is None
    bound = 0 if is_lossless else the_bound(max_error, rel_error)
    method = archive.Method(bound, rel_error is not None, level, threads)
    arrays: list[tuple[archive.Entry, Any]] = []
    tree = _encode(state, "", arrays)
    with new_file(Path(path), True) as file, contextlib.closing(archive.Writer(file)) as writer:
        for entry, array in arrays:
            # An array without axes is a counter, such as an optimizer's step.
            own = method if entry.shape else archive.Method(0)
            writer.add(entry, functools.partial(_pieces, entry, array), own)
        writer.finish("state", tree)


def _pieces(entry: archive.Entry, array: Any) -> Iterator[Any]:
    library = library_of(array, entry.name)
    return (library.to_host(array[(*cut, ...)]) for cut in entry.cuts())


def _encode(value: Any, name: str, arrays: list[tuple[archive.Entry, Any]]) -> object:
    def child(key: object, item: Any) -> object:
        return _encode(item, f"{name}/{key}" if name else str(key), arrays)

    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{name or 'state'} is a masked array; save its data and its mask")
    library = library_of(value, name or "state")
    if library is not NUMPY or isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value) if library is NUMPY else value
        entry = archive.Entry(name, library.dtype_name(array), array.itemsize, tuple(array.shape))
        arrays.append((entry, array))
        kind = "scalar" if isinstance(value, np.generic) else "numpy"
        return {"torch" if isinstance(library, TorchOnCpu) else kind: len(arrays) - 1}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Mapping):
        node: dict[str, object] = {
            "dict": [[child(key, key), child(key, item)] for key, item in value.items()]
        }
        # A module's state dict carries the versions by which `load_state_dict` reads it.
        if hasattr(value, "_metadata"):
            node["metadata"] = child("_metadata", value._metadata)
        return node
    if isinstance(value, list | tuple):
        items = [child(index, item) for index, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    raise TypeError(
        f"{name or 'state'} has the type {type(value).__name__}, which would need pickle; "
        "save arrays, numbers, strings and None in dicts, lists and tuples"
    )


def load(path: str | os.PathLike[str], device: Any = None, *, threads: int = 0) -> Any:
    """Reads what `plait.save` or `plait compress` wrote. Nothing in the file is ever run.

    Arrays return to their library, on the CPU. With `device`, all become torch tensors there.
    """
    chosen = None if device is None else library_on(device, torch_on_cpu())
    with open(path, "rb") as file:
        reader = archive.Reader(file, Path(path))

        def read(number: int, kind: str) -> Any:
            library = chosen or (torch_on_cpu() if kind == "torch" else NUMPY)
            if kind == "scalar":
                return _read_array(reader, number, NUMPY, threads)[()]
            return _read_array(reader, number, library, threads)

        def decode(node: Any) -> Any:
            match node:
                case None | int() | float() | str():
                    return node
                case list():
                    return [decode(item) for item in node]
                case {"tuple": list(items)}:
                    return tuple(map(decode, items))
                case {"dict": list(pairs), "metadata": metadata}:
                    versioned = OrderedDict(decode({"dict": pairs}))
                    vars(versioned)["_metadata"] = decode(metadata)
                    return versioned
                case {"dict": list(pairs)}:
                    return {decode(key): decode(item) for key, item in pairs}
                case {"float": str(text)}:
                    return float(text)
            ((kind, number),) = dict(node).items()
            return read(number, kind)

        with archive.reporting_damage(reader.path):
            return decode(reader.tree)


def _read_array(reader: archive.Reader, number: int, library: Library, threads: int) -> Any:
    entry = reader.entries[number]
    try:
        array = library.empty(entry.shape, entry.dtype, entry.itemsize)
    except TypeError as error:
        raise Error(
            f"{entry.name or 'the array'} cannot be loaded: {error}", "unavailable"
        ) from None
    rest = array.reshape(-1)
    for blob in reader.blobs(number):
        shape = describe(blob).shape
        count = math.prod(shape)
        decompress(blob, out=rest[:count].reshape(shape), threads=threads)
        rest = rest[count:]
    if not entry.transposed:
        return array
    return array.T if library is NUMPY else array.permute(*reversed(range(array.ndim)))
