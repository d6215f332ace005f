"""Builds the torch.distributed backend for the installed torch, and prints where it is.

Without this, the first program that uses the backend builds it.
"""

import argparse

from plait import _torch_build


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="build even if the cache has it")


def run(arguments: argparse.Namespace) -> None:
    print(_torch_build.build(force=arguments.force))
