"""The C++ conformance suite on real processes: in shared memory, and over each engine."""

import sys
from pathlib import Path

import pytest

from support.launchers import mpirun_across, needs_module
from support.processes import network, run_program, run_programs

HERE = Path(__file__).parent
MODULE = HERE.parents[1] / "build/release/tests/comm/libconformance_module.so"
LAYOUTS = [[1, 1], [3, 1, 2]]


def rank_command(engine, hosts):
    return [sys.executable, HERE / "conformance_rank.py", MODULE, engine, str(hosts)]


@pytest.mark.parametrize(("ranks", "single_copy"), [(2, "1"), (3, "1"), (2, "0")])
def test_in_shared_memory(ranks, single_copy):
    results = run_programs(ranks, rank_command("", 1), env={"PLAIT_SINGLE_COPY": single_copy})
    assert all("PASSED" in result.stdout for result in results)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_over_gloo(layout):
    needs_module("torch")
    results = run_programs(layout, rank_command("gloo", len(layout)), timeout=120)
    assert all("PASSED" in result.stdout for result in results)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_over_mpi(layout):
    with network(len(layout)) as made:
        command = mpirun_across(made, layout, *rank_command("mpi", len(layout)))
        result = run_program(command, timeout=120)
    assert result.stdout.count("PASSED") == sum(layout)
