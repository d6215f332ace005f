"""Prints the flags that compile and link a program with this installation of Plait.

Put them after the source files: cc main.c $(plait flags c)
"""

import argparse
import shlex

from plait import _paths

_STANDARD = {"c": [], "cxx": ["-std=c++20"]}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("language", choices=_STANDARD)
    step = parser.add_mutually_exclusive_group()
    step.add_argument("--compile", action="store_true", help="only the compiler's flags")
    step.add_argument("--link", action="store_true", help="only the linker's flags")


def run(arguments: argparse.Namespace) -> None:
    flags = []
    if not arguments.link:
        flags += [*_STANDARD[arguments.language], f"-I{_paths.HEADERS}"]
    if not arguments.compile:
        flags += [f"-L{_paths.LIBRARIES}", f"-Wl,-rpath,{_paths.LIBRARIES}", "-lplait"]
    print(shlex.join(flags))
