"""From a file to its archive and back, a piece at a time."""

import contextlib
import functools
import io
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from plait import _core
from plait._codec import decompress, describe
from plait._libraries import numpy_dtype
from plait.files import archive, sources

Progress = Callable[[int], object]


def open_input(path: Path) -> BinaryIO:
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is not a regular file; a folder or a pipe cannot be read in place")
    return path.open("rb")


def compress_file(
    file: BinaryIO,
    source: sources.Source,
    out: BinaryIO,
    method: archive.Method,
    on_progress: Progress,
) -> None:
    tree: object = {"numpy": 0}
    if source.kind == "safetensors":
        tree = {"dict": [[entry.name, {"numpy": i}] for i, entry in enumerate(source.entries)]}
    elif method.bound > 0 and not method.is_lossy_for(source.entries[0]):
        raise ValueError(
            f"{file.name} holds {source.entries[0].dtype}, and only "
            f"{', '.join(archive.LOSSY_DTYPES)} take a lossy bound; use --lossless"
        )
    with contextlib.closing(archive.Writer(out, on_progress)) as writer:
        for entry, offset in source.starts():
            writer.add(entry, functools.partial(sources.read_pieces, file, entry, offset), method)
        writer.finish(source.kind, tree, source.header)


class ArchiveFile(archive.Reader):
    def pieces(self, number: int, threads: int) -> Iterator[NDArray[Any]]:
        return (decompress(blob, threads=threads) for blob in self.blobs(number))


class StreamFile:
    """The bytes of `plait.compress` in a file, seen as the archive of a .npy file."""

    kind = "stream"

    def __init__(self, file: BinaryIO) -> None:
        self._blob = np.memmap(file, mode="r")
        found = describe(self._blob)
        self.entries = [
            archive.Entry("", found.dtype, found.itemsize, found.shape, max_error=found.max_error)
        ]

    @property
    def _dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self.entries[0].dtype, self.entries[0].itemsize)

    @property
    def header(self) -> bytes:
        npy: Any = np.lib.format
        layout = {"descr": npy.dtype_to_descr(self._dtype), "shape": self.entries[0].shape}
        header = io.BytesIO()
        npy.write_array_header_2_0(header, {**layout, "fortran_order": False})
        return header.getvalue()

    def stored_bytes(self, number: int) -> int:
        return self._blob.size

    def pieces(self, number: int, threads: int) -> Iterator[NDArray[Any]]:
        stream = _core.Compressed(self._blob, threads, 0)
        count, most = math.prod(stream.shape), archive.PIECE_BYTES // stream.itemsize
        for first in range(0, count, most):
            piece = np.empty(min(most, count - first), self._dtype)
            stream.read(first, piece)
            yield piece


def open_compressed(file: BinaryIO, path: Path) -> ArchiveFile | StreamFile:
    is_stream = file.read(4) == b"PLTZ"
    file.seek(0)
    return StreamFile(file) if is_stream else ArchiveFile(file, path)


def decompress_file(
    compressed: ArchiveFile | StreamFile, out: BinaryIO, threads: int, on_progress: Progress
) -> None:
    out.write(compressed.header)
    for number, entry in enumerate(compressed.entries):
        for piece in compressed.pieces(number, threads):
            out.write(sources.bytes_of(piece.byteswap(inplace=True) if entry.swapped else piece))
            on_progress(piece.nbytes)
