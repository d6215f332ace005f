"""C and C++ programs, built as a user builds them. The C functions' own test runs under CTest."""

import shlex
import sys
from pathlib import Path

import pytest

from support.launchers import EXAMPLES, mpirun, needs_program
from support.processes import run_program, run_programs

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wcast-qual", "-Wconversion", "-Werror"]


@pytest.fixture(scope="module")
def flags():
    command = [sys.executable, "-m", "plait", "flags"]
    return {name: shlex.split(run_program([*command, name]).stdout) for name in ("c", "cxx")}


@pytest.fixture
def build(flags, tmp_path):
    def compile_and_link(compiler, source, *options):
        language = "c" if source.suffix == ".c" else "cxx"
        program = tmp_path / source.stem
        run_program([needs_program(compiler), *options, source, *flags[language], "-o", program])
        return program

    return compile_and_link


def test_the_c_example(build):
    program = build("cc", EXAMPLES / "estimate_pi.c", "-std=c11", *STRICT)
    assert run_program([program]).stdout == "ranks: 1, pi: 3.1415926536\n"
    assert run_programs(3, [program])[0].stdout == "ranks: 3, pi: 3.1415926536\n"


def test_the_c_header_is_also_cxx(build):
    program = build("c++", EXAMPLES / "estimate_pi.c", "-xc++", "-std=c++11", *STRICT)
    assert run_programs(2, [program])[0].stdout == "ranks: 2, pi: 3.1415926536\n"


def test_the_cxx_example(build):
    program = build("c++", EXAMPLES / "heat_rod.cpp")
    expected = " ".join(f"{10 * cell}.0" for cell in range(1, 10))
    assert run_programs(3, [program])[0].stdout == f"degrees: {expected}\n"


def test_a_group_from_an_mpi_communicator(build):
    program = build("mpicc", Path(__file__).with_name("from_mpi.c"), "-std=c11")
    assert sorted(run_program(mpirun(4, program)).stdout.split()) == ["0:2", "1:4", "2:2", "3:4"]
