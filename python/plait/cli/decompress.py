"""Restores the file that `plait compress` took. A stream of `plait.compress` becomes a .npy."""

import argparse
from pathlib import Path

from plait.cli import _files
from plait.files import convert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _files.add_paths(parser, f"the input's name without {_files.SUFFIX}")


def run(arguments: argparse.Namespace) -> None:
    path: Path = arguments.input
    with convert.open_input(path) as file:
        compressed = convert.open_compressed(file, path)
        if compressed.kind == "state":
            raise ValueError(f"{path} was written by plait.save; read it with plait.load")
        if arguments.output is None and path.suffix != _files.SUFFIX:
            raise ValueError(f"{path} does not end in {_files.SUFFIX}; give the output's name")
        output = arguments.output or path.with_suffix("")
        with _files.writing(arguments, output, compressed.entries) as (out, on_progress):
            try:
                convert.decompress_file(compressed, out, arguments.threads, on_progress)
            except TypeError as error:
                raise ValueError(f"{path} cannot be restored: {error}") from None
