"""Prints the flags that compile and link a program with this installation of Plait.

Put them after the source files: cc main.c $(plait flags c)
Where torch is installed they include the learner's library, which is built if need be. A program
that does not call it does not depend on it, nor on torch.
"""

import argparse
import shlex
import sys

from plait import Error, _paths, _torch_build

_COMPILE = {
    "c": [f"-I{_paths.HEADERS}"],
    "cxx": ["-std=c++23", f"-I{_paths.HEADERS}"],
    "fortran": [f"-I{_paths.HEADERS / 'fortran'}"],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("language", choices=_COMPILE)
    step = parser.add_mutually_exclusive_group()
    step.add_argument("--compile", action="store_true", help="only the compiler's flags")
    step.add_argument("--link", action="store_true", help="only the linker's flags")
    parser.add_argument("--no-torch", action="store_true", help="leave out the learner's library")


def run(arguments: argparse.Namespace) -> None:
    fortran = arguments.language == "fortran"
    if fortran and not (_paths.LIBRARIES / "libplait_fortran.a").exists():
        raise ValueError(
            "this Plait was built without Fortran; install gfortran 12 or later, then Plait again"
        )
    flags = []
    if not arguments.link:
        flags += _COMPILE[arguments.language]
    if not arguments.compile:
        flags += ["-lplait_fortran"] if fortran else []
        flags += [] if arguments.no_torch else _learner_flags()
        flags += [f"-L{_paths.LIBRARIES}", f"-Wl,-rpath,{_paths.LIBRARIES}", "-lplait"]
    print(shlex.join(flags))


def _learner_flags() -> list[str]:
    try:
        folder = _torch_build.learner_library().parent
    except ImportError:
        return []
    except Error as error:
        print(f"plait flags: leaving out the learner: {error}", file=sys.stderr)
        return []
    search = [] if folder == _paths.LIBRARIES else [f"-L{folder}", f"-Wl,-rpath,{folder}"]
    return [*search, "-Wl,--push-state,--as-needed", "-lplait_torch", "-Wl,--pop-state"]
