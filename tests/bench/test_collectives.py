"""`plait bench collectives` runs, checks its results and reports. No test reads a time."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from plait import _hosts
from plait.bench.cases import COLLECTIVES, Case
from plait.bench.ranks import Job, Rank
from plait.bench.ranks.workload import Buffers, Workload
from plait.cli import main
from support.processes import run_program

BENCH = [sys.executable, "-m", "plait", "bench", "collectives"]

needs_mpi = pytest.mark.skipif(not shutil.which("ompi_info"), reason="Open MPI is not installed")


@pytest.fixture
def bench(tmp_path):
    def run(options, *more, status=0, env=None):
        file = tmp_path / "results.json"
        command = [*BENCH, *options.split(), *more, "--json", file]
        done = run_program(command, timeout=300, env=env, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(file.read_text()), done.stdout

    return run


def timed(results):
    assert all(c["microseconds"] > 0 and c["peer_microseconds"] > 0 for c in results["comparisons"])
    return {(c["collective"], c["contender"]) for c in results["comparisons"]}


@needs_mpi
def test_every_collective_from_cpp(bench, tmp_path):
    plot = tmp_path / "ratios.svg"
    options = "--suites allreduce,others,crowded --sizes 508 --peers openmpi --tunings default"
    results, text = bench(options, "--markdown", "--plot", plot)
    assert timed(results) == {(c, who) for c in COLLECTIVES for who in ("plait", "resident")}
    assert {"C++ allreduce", "C++ others", "4 ranks on 2 cores"} <= {
        verdict["subject"] for verdict in results["verdicts"] if verdict["met"] is not None
    }
    assert "### Targets" in text
    assert "reduce_scatter" in plot.read_text()


def test_every_collective_from_python(bench):
    results, _ = bench("--suites python --sizes 20012 --tunings pinned")
    assert timed(results) == {(c, who) for c in COLLECTIVES for who in ("plait", "numpy")}


def test_training_step(bench):
    results, _ = bench("--suites ddp --sizes 8K --tunings pinned")
    assert {who for _, who in timed(results)} == {"plait", "alone"}


@needs_mpi
def test_between_hosts(bench):
    if reason := _hosts.unavailable():
        pytest.skip(reason)
    results, _ = bench("--suites hosts --collectives allreduce --sizes 508 --ranks 2 --links 1gbit")
    assert [c["peer"] for c in results["comparisons"]] == ["Gloo", "Open MPI, TCP"]


def test_compressed(bench):
    if reason := _hosts.unavailable():
        pytest.skip(reason)
    results, _ = bench("--suites compressed --sizes 256K")
    assert timed(results) == {("allreduce", "plait"), ("allreduce", "feedback")}


def test_traffic(bench):
    results, text = bench("--suites traffic --ranks 3,8")
    assert "3 ranks" in text
    assert [verdict["met"] for verdict in results["verdicts"]] == [True, True]


@needs_mpi
def test_a_wrong_result_fails_the_run(bench, tmp_path):
    idle = tmp_path / "idle.so"
    source = "int MPI_Alltoall() { return 0; }"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", idle], input=source, text=True, check=True)
    options = "--suites others --collectives alltoall --sizes 64 --peers openmpi --tunings default"
    results, text = bench(options, status=1, env={"LD_PRELOAD": str(idle)})
    assert "wrong result from peer in alltoall of 64 bytes" in text
    assert results["comparisons"] == []


@pytest.mark.parametrize("collective", [c for c in COLLECTIVES if c != "barrier"])
def test_python_ranks_notice_a_call_that_does_nothing(collective, tmp_path):
    case = Case(collective, 20012)

    def notices(number):
        rank = Rank(number, 2, tmp_path, Job([case]))
        data = Workload(case, Buffers(rank, lambda count: np.empty(count, np.float32)), rank)
        data.fill(1)
        return not data.correct(1)

    assert notices(0) or notices(1)


def test_a_missing_peer_is_named(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert main(["bench", "collectives", "--suites", "allreduce", "--peers", "mpich"]) == 0
    text = capsys.readouterr().out
    assert "MPICH: not installed; --install-peers installs it" in text
    assert "not measured" in text


@pytest.mark.parametrize(
    "option", ["--sizes=6", "--sizes=5G", "--ranks=1", "--peers=nccl", "--links=fast", "--json=/"]
)
def test_a_bad_option_is_refused_before_anything_runs(option, capsys):
    with pytest.raises(SystemExit):
        main(["bench", "collectives", option])
    assert repr(option.partition("=")[2]) in capsys.readouterr().err
