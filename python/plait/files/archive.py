"""Arrays as compressed pieces in a ZIP file. docs/formats/archive.md describes it."""

import contextlib
import itertools
import json
import math
import struct
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from plait import _core
from plait._codec import Level, compress, describe
from plait._errors import Error
from plait._libraries import library_of

PIECE_BYTES = 16 << 20
LOSSY_DTYPES = ("float16", "bfloat16", "float32", "float64")

_VERSION = 1
_MANIFEST = "plait.json"
_HEADER = "header"
_GREATEST_RATIO = 1 << 15  # No chunk of a stream shrinks more.


@dataclass(frozen=True)
class Entry:
    """An array as it is stored: row by row, and little-endian."""

    name: str
    dtype: str
    itemsize: int
    shape: tuple[int, ...]
    transposed: bool = False  # The original has the reverse shape, in Fortran order.
    swapped: bool = False  # The original file is big-endian.
    max_error: float = 0
    pieces: int = 0

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.itemsize

    def cuts(self) -> Iterator[tuple[int | slice, ...]]:
        """The index of each piece. Pieces follow each other in memory, and keep the inner axes."""
        if self.nbytes <= PIECE_BYTES or not self.shape:
            yield ()
            return
        axis, row_bytes = 0, self.nbytes // self.shape[0]
        while row_bytes > PIECE_BYTES and axis + 1 < len(self.shape):
            axis += 1
            row_bytes //= self.shape[axis]
        # A power of two fills the codec's tiles.
        rows = 1 << (max(PIECE_BYTES // row_bytes, 1).bit_length() - 1)
        for outer in itertools.product(*map(range, self.shape[:axis])):
            for first in range(0, self.shape[axis], rows):
                yield (*outer, slice(first, min(first + rows, self.shape[axis])))


@dataclass(frozen=True)
class Method:
    bound: float
    is_relative: bool = False
    level: Level = "small"
    threads: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.bound < math.inf:
            name = "rel_error" if self.is_relative else "max_error"
            raise ValueError(
                f"{name} is {self.bound}; give a finite positive number, or 0 for lossless"
            )

    def is_lossy_for(self, entry: Entry) -> bool:
        return self.bound > 0 and entry.dtype in LOSSY_DTYPES


class Writer:
    """Takes arrays one by one, and never holds more than a piece."""

    def __init__(self, file: BinaryIO, on_progress: Callable[[int], object] = id) -> None:
        self._zip = zipfile.ZipFile(file, "w")
        self._on_progress = on_progress
        self.entries: list[Entry] = []

    def add(self, entry: Entry, pieces: Callable[[], Iterable[Any]], method: Method) -> None:
        """`pieces` gives host arrays in the order of `entry.cuts()`; twice for a relative bound."""
        bound = method.bound if method.is_lossy_for(entry) else 0
        if bound and method.is_relative:
            ranges = [_core.finite_range(library_of(x, "x").source(x)) for x in pieces()]
            least, greatest = zip(*ranges, strict=True)
            bound = _core.absolute_bound(bound, min(least), max(greatest))
        count = 0
        for piece in pieces():
            blob = compress(piece, bound, method.level, threads=method.threads)
            self._put(f"{len(self.entries)}/{count}", library_of(blob, "blob").source(blob).data)
            self._on_progress(piece.nbytes)
            count += 1
        self.entries.append(replace(entry, max_error=bound, pieces=count))

    def finish(self, kind: str, tree: object, header: bytes = b"") -> None:
        arrays = [asdict(entry) for entry in self.entries]
        manifest = {"version": _VERSION, "kind": kind, "arrays": arrays, "tree": tree}
        self._put(_HEADER, header)
        self._put(_MANIFEST, json.dumps(manifest, allow_nan=False).encode())

    def _put(self, name: str, data: bytes | memoryview) -> None:
        # A ZipInfo has a fixed date, so the same input gives the same file.
        self._zip.writestr(zipfile.ZipInfo(name), data)

    def close(self) -> None:
        self._zip.close()


@contextlib.contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """For code that takes apart what a file says, and may stumble anywhere if it is damaged."""
    try:
        yield
    except (
        zipfile.BadZipFile,
        struct.error,
        EOFError,
        LookupError,
        NotImplementedError,
        OverflowError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise Error(f"{path} is cut short or damaged: {error}", "corrupt_data") from None


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


class Reader:
    """An archive whose manifest has been checked."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self.path = path
        foreign = Error(f"{path} was not written by plait compress or plait.save", "corrupt_data")
        if file.read(2) != b"PK":
            raise foreign
        with reporting_damage(path):
            self._zip = zipfile.ZipFile(file)
            if _MANIFEST not in self._zip.namelist():
                raise foreign
            self._check_members(file.seek(0, 2))
            manifest = json.loads(self._zip.read(_MANIFEST))
            if manifest["version"] != _VERSION:
                raise Error(
                    f"{path} has format version {manifest['version']}, and this Plait reads "
                    f"version {_VERSION}; upgrade Plait",
                    "corrupt_data",
                )
            self.kind = str(manifest["kind"])
            self.tree = manifest["tree"]
            self.header = self._zip.read(_HEADER)
            self.entries = [Entry(**{**e, "shape": tuple(e["shape"])}) for e in manifest["arrays"]]
            for number in range(len(self.entries)):
                self._check_entry(number)

    def _check_members(self, file_bytes: int) -> None:
        members = self._zip.infolist()
        _require(sum(member.file_size for member in members) < file_bytes, "its sizes are absurd")
        for member in members:
            is_plain = member.compress_type == zipfile.ZIP_STORED and not member.flag_bits & 1
            _require(
                is_plain and member.header_offset >= 0, f"{member.filename} is not stored plainly"
            )

    def _check_entry(self, number: int) -> None:
        entry = self.entries[number]
        sizes = (entry.itemsize, entry.pieces, *entry.shape)
        _require(
            all(type(size) is int and size >= 0 for size in sizes)
            and type(entry.name) is type(entry.dtype) is str
            and entry.max_error >= 0
            and entry.nbytes <= _GREATEST_RATIO * self.stored_bytes(number),
            f"the description of array {number} is absurd",
        )

    def stored_bytes(self, number: int) -> int:
        pieces = range(self.entries[number].pieces)
        return sum(self._zip.getinfo(f"{number}/{piece}").file_size for piece in pieces)

    def blobs(self, number: int) -> Iterator[bytes]:
        """The streams of an array. They have its dtype, and together they have its size."""
        entry = self.entries[number]
        left = entry.nbytes
        with reporting_damage(self.path):
            for piece in range(entry.pieces):
                blob = self._zip.read(f"{number}/{piece}")
                found = describe(blob)
                size = math.prod(found.shape) * found.itemsize
                matches = (found.dtype, found.itemsize) == (entry.dtype, entry.itemsize)
                _require(
                    matches and size <= min(left, PIECE_BYTES), f"{number}/{piece} does not fit"
                )
                left -= size
                yield blob
            _require(left == 0, f"pieces of array {number} are missing")
