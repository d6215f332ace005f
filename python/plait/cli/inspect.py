"""Lists the arrays in a compressed file, with their bounds and ratios."""

import argparse
from pathlib import Path

from plait.bench.report import Table
from plait.files import convert

_KINDS = {
    "npy": "a compressed .npy file",
    "safetensors": "a compressed .safetensors file",
    "raw": "a compressed raw array",
    "state": "written by plait.save",
    "stream": "a stream of plait.compress",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path)


def run(arguments: argparse.Namespace) -> None:
    path: Path = arguments.input
    rows = []
    with convert.open_input(path) as file:
        compressed = convert.open_compressed(file, path)
        for number, entry in enumerate(compressed.entries):
            # A name comes from the file, and must not steer the terminal.
            texts = [t if t.isprintable() else ascii(t) for t in (entry.name or "-", entry.dtype)]
            shape = entry.shape[::-1] if entry.transposed else entry.shape
            bound = f"{entry.max_error:.6g}" if entry.max_error else "lossless"
            rows.append(
                [*texts, str(shape), bound, *_sizes(entry.nbytes, compressed.stored_bytes(number))]
            )
    total = sum(entry.nbytes for entry in compressed.entries)
    rows.append(["whole file", "", "", "", *_sizes(total, path.stat().st_size)])
    title = f"{path}: {_KINDS.get(compressed.kind, 'an archive')}"
    header = ["array", "dtype", "shape", "max error", "bytes", "stored", "ratio"]
    print(Table(title, header, rows, text_columns=3).render(markdown=False))


def _sizes(plain: int, stored: int) -> list[str]:
    return [f"{plain:,}", f"{stored:,}", f"{plain / max(stored, 1):.2f}"]
