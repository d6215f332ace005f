"""What the commands for files share."""

import argparse
import contextlib
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from tqdm import tqdm

from plait.files.archive import Entry
from plait.files.atomic import new_file
from plait.files.convert import Progress

SUFFIX = ".plait"


def add_paths(parser: argparse.ArgumentParser, default_output: str) -> None:
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path, nargs="?", help=f"default: {default_output}")
    parser.add_argument("-f", "--force", action="store_true", help="replace an existing output")
    parser.add_argument("-q", "--quiet", action="store_true", help="print nothing but errors")
    parser.add_argument("--threads", type=int, default=0, metavar="N", help="default: all cores")


def add_raw_options(parser: argparse.ArgumentParser) -> None:
    raw = parser.add_argument_group("for a raw array")
    raw.add_argument("--dtype", type=_dtype, help="such as float32, bfloat16 or '>f8'")
    raw.add_argument("--shape", type=_shape, help="slowest axis first, such as 41,128,128")


def _dtype(text: str) -> np.dtype[Any]:
    import ml_dtypes  # noqa: F401 (it teaches NumPy the names of its types)

    return np.dtype(text)


def _shape(text: str) -> list[int]:
    extents = text.replace("x", ",").split(",")
    if not all(extent.strip().isdecimal() for extent in extents):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape such as 41,128,128")
    return [int(extent) for extent in extents]


@contextlib.contextmanager
def _exiting_on(number: signal.Signals) -> Iterator[None]:
    """Ending through an exception removes the partial file. A signal that is ignored stays so."""
    before = signal.getsignal(number)
    if before == signal.SIG_DFL:
        signal.signal(number, lambda *_: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(number, before)


@contextlib.contextmanager
def writing(
    arguments: argparse.Namespace, output: Path, entries: Sequence[Entry]
) -> Iterator[tuple[BinaryIO, Progress]]:
    """The output file, and a bar that shows on a terminal. Reports both sizes at the end."""
    if output.exists() and output.samefile(arguments.input):
        raise ValueError(f"the output {output} is the input itself; choose another name")
    total, hidden = sum(entry.nbytes for entry in entries), arguments.quiet or None
    with (
        _exiting_on(signal.SIGTERM),
        _exiting_on(signal.SIGHUP),
        new_file(output, arguments.force) as file,
        tqdm(total=total, unit="B", unit_scale=True, leave=False, disable=hidden) as bar,
    ):
        yield file, bar.update
    if not arguments.quiet:
        before, after = arguments.input.stat().st_size, output.stat().st_size
        print(f"{arguments.input} ({before:,} bytes) -> {output} ({after:,} bytes)")
