"""Compresses a .npy file, a .safetensors file or a raw array. The input is kept.

In a .safetensors file the bound applies to each floating-point tensor, and the other tensors and
the metadata stay exact.
"""

import argparse
from pathlib import Path

from plait.cli import _files
from plait.files import archive, convert, sources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _files.add_paths(parser, f"the input's name with {_files.SUFFIX} added")
    bound = parser.add_argument_group("the bound").add_mutually_exclusive_group(required=True)
    bound.add_argument(
        "--max-error", type=float, metavar="E", help="the most that a value may change"
    )
    bound.add_argument(
        "--rel-error", type=float, metavar="R", help="as a share of each array's range"
    )
    bound.add_argument(
        "--lossless", dest="max_error", action="store_const", const=0.0, help="no change"
    )
    parser.add_argument(
        "--level", choices=["small", "fast"], default="small", help="default: small"
    )
    _files.add_raw_options(parser)


def run(arguments: argparse.Namespace) -> None:
    is_relative = arguments.max_error is None
    bound = arguments.rel_error if is_relative else arguments.max_error
    method = archive.Method(bound, is_relative, arguments.level, arguments.threads)
    output = arguments.output or Path(f"{arguments.input}{_files.SUFFIX}")
    with convert.open_input(arguments.input) as file:
        source = sources.find_source(file, arguments.input, arguments.dtype, arguments.shape)
        with _files.writing(arguments, output, source.entries) as (out, on_progress):
            convert.compress_file(file, source, out, method, on_progress)
