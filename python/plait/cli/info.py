"""Prints what this installation of Plait holds and how it is set up. Add it to a bug report."""

import argparse
import importlib.metadata
import platform
import sys

from plait import _core, _paths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cmake-dir", action="store_true", help="print only the folder to give CMake as plait_DIR"
    )


def run(arguments: argparse.Namespace) -> None:
    if arguments.cmake_dir:
        print(_paths.CMAKE_PACKAGE)
        return
    facts = [
        *_core.about(),
        ("system", platform.platform()),
        ("python", f"{platform.python_version()} ({sys.executable})"),
        ("torch", _torch_version()),
        ("package", str(_paths.PREFIX)),
    ]
    width = max(len(label) for label, _ in facts)
    for label, value in facts:
        print(f"{label:<{width}}  {value}")


def _torch_version() -> str:
    try:
        return importlib.metadata.version("torch")
    except importlib.metadata.PackageNotFoundError:
        return "not installed"
