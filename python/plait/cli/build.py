"""Builds the parts that need torch for the installed one, and prints where they are.

Without this, the first program that uses a part builds it.
"""

import argparse

from plait import _torch_build

_PARTS = {
    "backend": (_torch_build.build, _torch_build.cached_file),
    "learner": (_torch_build.learner_library, _torch_build.learner_file),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("part", nargs="?", choices=_PARTS, help="only this part")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--force", action="store_true", help="build even if the cache has it")
    action.add_argument("--where", action="store_true", help="print the files, and build nothing")


def run(arguments: argparse.Namespace) -> None:
    for part in [arguments.part] if arguments.part else _PARTS:
        build, place = _PARTS[part]
        print(place(_torch_build.Torch.find()) if arguments.where else build(force=arguments.force))
