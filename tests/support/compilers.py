"""Builds programs as a user does, with the flags that `plait flags` prints."""

import functools
import shlex
import sys

from support.launchers import needs_program
from support.processes import run_program

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wcast-qual", "-Wconversion", "-Werror"]
_LANGUAGES = {".c": "c", ".cpp": "cxx", ".f90": "fortran"}


@functools.cache
def flags(language):
    command = [sys.executable, "-m", "plait", "flags", language]
    return shlex.split(run_program(command, timeout=600).stdout)


def build(folder, compiler, source, *options):
    """Returns the program, which lies in `folder`."""
    program = folder / source.stem
    command = [needs_program(compiler), *options, source, *flags(_LANGUAGES[source.suffix])]
    run_program(["env", "-C", folder, *command, "-o", program])
    return program
