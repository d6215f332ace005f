"""Outside programs that tests use, and a skip where one is missing."""

import importlib.util
import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def needs_module(name):
    """Unlike `pytest.importorskip`, this imports nothing into the process that ranks fork from."""
    if importlib.util.find_spec(name) is None:
        pytest.skip(f"{name} is not installed")


def needs_program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def mpirun(size, *command):
    """The command line that runs `command` on `size` ranks of Open MPI."""
    return [*_mpirun(), "-n", size, *command]


def mpirun_across(network, counts, *command):
    """The same with so many ranks on each host of a network."""
    variables = [f"{name}={value}" for name, value in network.mpi_variables().items()]
    ranks = network.mpi_ranks(counts, *command)
    return network.switch.command("env", *variables, *_mpirun(), *ranks)


def _mpirun():
    return [needs_program("mpirun"), "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
