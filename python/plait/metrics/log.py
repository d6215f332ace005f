"""The text log, as a whole or while it grows."""

import functools
import os
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

import numpy as np
from numpy.typing import NDArray

_FILE_NAMES = ("plait.log", "torchfort.log")
_CHUNK_BYTES = 1 << 20
_TAIL_BYTES = 256

# The mark is first replaced by the byte 1, which no field may hold. So a record that was cut short
# cannot swallow the one that a later run wrote behind it. A crash can leave a hole of zeros.
_MARK = b"::WANDB: model: "
_RECORD = re.compile(
    rb"\x01([^\0\x01\n]*?), step: (-?\d{1,19}), ([^\0\x01\n]*): "
    rb"([-+]?(?:\d+(?:\.\d*)?(?:[eE][-+]?\d+)?|nan|inf))\r?\n"
)


class Name(NamedTuple):
    subject: str  # A model's name, or a part of an agent.
    metric: str


@dataclass(frozen=True)
class Series:
    """The values of one metric of one subject, in the order in which they were logged."""

    steps: NDArray[np.int64]
    values: NDArray[np.float64]

    @functools.cached_property
    def replaced(self) -> NDArray[np.bool_]:
        """True where the run later went back to that step or an earlier one."""
        least_from_here = np.minimum.accumulate(self.steps[::-1])[::-1]
        replaced = np.zeros(len(self.steps), dtype=np.bool_)
        replaced[:-1] = self.steps[:-1] >= least_from_here[1:]
        return replaced

    def current(self) -> "Series":
        """Without the values that a resumed run has replaced."""
        return Series(self.steps[~self.replaced], self.values[~self.replaced])


class Follower:
    """Reads a log piece by piece. `place` is the file or its folder, and need not exist yet."""

    def __init__(self, place: str | os.PathLike[str] | None = None) -> None:
        chosen = place or os.environ.get("PLAIT_LOGDIR")
        if not chosen:
            raise ValueError("PLAIT_LOGDIR is not set; set it, or name the log or its folder")
        self.place = Path(chosen)
        self.damaged = 0  # Records that were skipped.
        self._offset = 0
        self._tail = b""

    def file(self) -> Path:
        """Raises FileNotFoundError while there is no log."""
        for path in (self.place, *(self.place / name for name in _FILE_NAMES)):
            if path.is_file():
                return path
        raise FileNotFoundError(
            f"there is no log at {self.place}; a program writes {_FILE_NAMES[0]} in the folder "
            "PLAIT_LOGDIR if its configuration has `enable_wandb_hook: true` under `general`"
        )

    def news(self) -> Iterator[tuple[Name, int, float]]:
        """The name, step and value of each line that was finished since the last call."""
        for text in self._new_lines():
            records = _RECORD.findall(text.replace(b"\x01", b"\0").replace(_MARK, b"\x01"))
            self.damaged += text.count(_MARK) - len(records)
            for subject, digits, metric, value in records:
                if -(2**63) <= (step := int(digits)) < 2**63:
                    yield _name(subject, metric), step, float(value)
                else:
                    self.damaged += 1

    def series(self) -> dict[Name, Series]:
        """The same, gathered by name."""
        columns: defaultdict[Name, tuple[array[int], array[float]]]
        columns = defaultdict(lambda: (array("q"), array("d")))
        for name, step, value in self.news():
            steps, values = columns[name]
            steps.append(step)
            values.append(value)
        return {name: Series(np.array(s), np.array(v)) for name, (s, v) in columns.items()}

    def _new_lines(self) -> Iterator[bytes]:
        with self.file().open("rb") as file:
            file.seek(self._offset - len(self._tail))
            if file.read(len(self._tail)) != self._tail:  # A new log has taken its place.
                self._offset, self._tail = file.seek(0), b""
            while text := file.read(_CHUNK_BYTES) + file.readline():
                whole = text[: text.rfind(b"\n") + 1]
                self._offset += len(whole)
                self._tail = (self._tail + whole[-_TAIL_BYTES:])[-_TAIL_BYTES:]
                yield whole
                if len(whole) < len(text):
                    return


def read(place: str | os.PathLike[str] | None = None) -> dict[Name, Series]:
    """All metrics in a log, or in the log of a folder; by default PLAIT_LOGDIR's."""
    return Follower(place).series()


def printable(text: str) -> str:
    """For a terminal or a picture, which a name must not steer."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@functools.lru_cache(maxsize=4096)
def _name(*fields: bytes) -> Name:
    return Name(*(unquote_to_bytes(field).decode(errors="backslashreplace") for field in fields))
