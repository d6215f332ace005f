"""Starting alone and under torchrun, mpirun and srun, with the examples as programs."""

import os
import sys

import numpy as np
import pytest

import plait
from support.launchers import EXAMPLES, mpirun, needs_module
from support.processes import run_program, run_programs, run_ranks

FIT_LINE = [sys.executable, EXAMPLES / "fit_line.py"]


def test_alone():
    assert run_program(FIT_LINE).stdout == "ranks: 1, y = 3.00 x + 2.00\n"


def test_mpirun():
    assert run_program(mpirun(3, *FIT_LINE)).stdout == "ranks: 3, y = 3.00 x + 2.00\n"


def test_torchrun():
    needs_module("torch")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    result = run_program([*launcher, "--master-addr=127.0.0.1", FIT_LINE[1]], timeout=120)
    assert result.stdout == "ranks: 2, y = 3.00 x + 2.00\n"


def become_slurm_task(task, tasks, step):
    for name in list(os.environ):
        if name.endswith(("RANK", "WORLD_SIZE")) or name.startswith("MASTER_"):
            del os.environ[name]
    variables = {
        "JOB_ID": os.getppid(),
        "STEP_ID": step,
        "PROCID": task,
        "LOCALID": task,
        "NTASKS": tasks,
        "STEP_NUM_TASKS": tasks,
        "NNODES": 1,
        "STEP_NUM_NODES": 1,
    }
    os.environ.update({f"SLURM_{name}": str(value) for name, value in variables.items()})


def test_two_steps_of_srun_stay_apart():
    def main(index):
        become_slurm_task(index // 2, 2, step=index % 2)
        with plait.Communicator.from_environment(timeout=30) as comm:
            return comm.allgather(np.array(index)).tolist()

    assert run_ranks(4, main) == [[0, 2], [1, 3], [0, 2], [1, 3]]


def test_variables_that_make_no_sense_are_named():
    def main(_):
        with pytest.raises(ValueError, match="RANK"):
            plait.Communicator()

    run_ranks(1, main, env={"RANK": "5"})
    run_ranks(1, main, env={"RANK": "first"})


MPI4PY_SCRIPT = """
import numpy as np, plait, pytest
from mpi4py import MPI

rank = MPI.COMM_WORLD.rank
with plait.Communicator(MPI.COMM_WORLD.Split(rank % 2, -rank), timeout=30) as comm:
    assert comm.allgather(np.array(rank)).tolist() == ([1] if rank == 1 else [2, 0])
with pytest.raises(TypeError, match="mpi4py communicator"):
    plait.Communicator(MPI.INT)
with pytest.raises(ValueError, match="intracommunicator"):
    plait.Communicator(MPI.COMM_NULL)
left_open = plait.Communicator(MPI.COMM_WORLD)
assert left_open.allreduce(np.ones(1)) == MPI.COMM_WORLD.allreduce(1) == 3
"""


def test_an_mpi4py_communicator():
    needs_module("mpi4py")
    run_program(mpirun(3, sys.executable, "-c", MPI4PY_SCRIPT))


HOSTS_SCRIPT = """
import numpy as np, plait

with plait.Communicator(timeout=60) as comm:
    assert comm.hosts == [0, 1] and comm.engine
    assert comm.allreduce(np.ones(1)) == 2 and comm.traffic.engine_sent > 0
"""


def test_torchrun_over_two_hosts():
    needs_module("torch")
    run_programs([1, 1], [sys.executable, "-c", HOSTS_SCRIPT], timeout=300)
