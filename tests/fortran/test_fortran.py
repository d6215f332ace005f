"""Builds the Fortran programs of this folder as a user would, and runs them."""

import shutil
from pathlib import Path

import pytest

from plait import _paths, metrics
from support.compilers import build
from support.launchers import mpirun, needs_module
from support.processes import run_program, run_programs

HERE = Path(__file__).parent

pytestmark = pytest.mark.skipif(
    not (_paths.LIBRARIES / "libplait_fortran.a").exists(), reason="built without Fortran"
)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    for config in HERE.glob("*.yaml"):
        shutil.copy(config, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLAIT_LOGDIR", "log")


def test_learning_from_a_cmake_project(tmp_path):
    needs_module("torch")
    package = _paths.LIBRARIES / "cmake" / "plait"
    run_program(["cmake", "-S", HERE, "-B", "build", "-GNinja", f"-Dplait_DIR={package}"])
    run_program(["cmake", "--build", "build"], timeout=600)
    assert run_program([tmp_path / "build" / "learning"]).stdout.startswith("passed with Plait 0.")
    probe = metrics.read("log")["m", "probe"]
    assert list(probe.steps) == list(probe.values) == [1, 2, 3, 4, 5, 6]


def test_each_kind_of_communicator(tmp_path):
    needs_module("torch")
    program = build(
        tmp_path, "mpifort", HERE / "on_mpi.f90", HERE / "checks.f90", HERE / "linear.f90"
    )
    assert run_program(mpirun(2, program)).stdout.split() == ["passed"] * 2


def test_agents(tmp_path):
    needs_module("torch")
    traps = "-ffpe-trap=invalid,zero,overflow"
    program = build(tmp_path, "gfortran", HERE / "agents.f90", traps, HERE / "checks.f90")
    assert run_program([program]).stdout == "passed\n"
    probe = metrics.read("log")["A b", "probe"]
    assert list(probe.steps) == list(probe.values) == [1, 2, 3, 4, 5, 6]


def test_agents_on_each_kind_of_communicator(tmp_path):
    needs_module("torch")
    program = build(tmp_path, "mpifort", HERE / "agents_on_mpi.f90", HERE / "checks.f90")
    assert run_program(mpirun(2, program)).stdout.split() == ["passed"] * 2


def test_collectives_and_codec_need_no_torch(tmp_path):
    program = build(
        tmp_path, "gfortran", HERE / "collectives.f90", "-std=f2018", HERE / "checks.f90"
    )
    assert [result.stdout for result in run_programs(3, [program])] == ["passed\n"] * 3
    assert "torch" not in run_program(["ldd", program]).stdout
