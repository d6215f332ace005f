"""Whole programs, from the import of torch to the interpreter's exit."""

import re
import sys
import textwrap
from pathlib import Path

from support.processes import run_program, run_programs

ROOT = Path(__file__).resolve().parents[2]


def script(folder, text):
    file = folder / "script.py"
    file.write_text(textwrap.dedent(text))
    return file


def test_a_torchrun_script_needs_only_the_name_and_survives_a_restart(tmp_path):
    program = script(
        tmp_path,
        """
        import os, sys
        import torch, torch.distributed as dist

        assert not any(name.split(".")[0] == "plait" for name in sys.modules)
        dist.init_process_group("plait")
        tensor = torch.tensor([dist.get_rank() + 1])
        dist.all_reduce(tensor)
        attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
        os.write(1, f"attempt {attempt}: {tensor.item()}\\n".encode())
        dist.barrier()
        if attempt == "0" and dist.get_rank() == 1:
            os._exit(1)
        dist.barrier()
        dist.destroy_process_group()
        """,
    )
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
    output = run_program(
        [*torchrun, "--nproc-per-node=2", "--max-restarts=1", program], timeout=120
    )
    assert output.stdout.splitlines() == ["attempt 0: 3"] * 2 + ["attempt 1: 3"] * 2


def test_an_exit_without_destroy_is_clean_whatever_is_under_way(tmp_path):
    program = script(
        tmp_path,
        """
        import atexit, contextlib, os, sys, threading
        import torch, torch.distributed as dist

        @atexit.register
        def last_barrier():
            if child != 0:
                dist.barrier()
                print("last barrier")

        dist.init_process_group("plait")
        busy, listening, stuck = (dist.new_group() for _ in range(3))

        if (child := os.fork()) == 0:
            sys.exit(0)
        assert os.waitpid(child, 0)[1] == 0

        def listen():
            with contextlib.suppress(RuntimeError):
                dist.recv(torch.empty(1), group=listening)

        threading.Thread(target=listen, daemon=True).start()
        if dist.get_rank() == 0:
            dist.barrier(stuck, async_op=True).get_future().then(lambda _: None)
        for _ in range(20):
            work = dist.all_reduce(torch.ones(500_000), group=busy, async_op=True)
            work.get_future().then(lambda future: future.value()[0] + 1)
        """,
    )
    for result in run_programs([2, 1], [sys.executable, program], timeout=120):
        assert result.stdout == "last barrier\n"
        assert not re.search("terminate|Traceback|Fatal", result.stderr), result.stderr


def test_an_exit_waits_until_the_progress_thread_has_released_its_tensors(tmp_path):
    # Each release takes the GIL, and asking for that while Python finalises aborts the process.
    program = script(
        tmp_path,
        """
        import torch, torch.distributed as dist
        import plait.distributed

        dist.init_process_group("plait")
        group, done = dist.group.WORLD, []
        group.allreduce_coalesced([torch.ones(5_000_000)])
        group.allreduce_coalesced([torch.ones(1) for _ in range(20_000)]).get_future().then(
            done.append
        )
        while not done:
            pass
        """,
    )
    # Without torch's hook for entry points, the import above registers the backend.
    env = {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
    for result in run_programs(2, [sys.executable, program], env=env):
        assert "terminate" not in result.stderr


def test_the_demo_trains_equally_well_over_both_backends():
    command = [sys.executable, ROOT / "examples/digits_ddp.py", "--epochs=2"]
    output = run_program(command, timeout=180).stdout
    rows = re.findall(r"^(gloo|plait) +[\d.]+ ms +([\d.]+)%$", output, re.MULTILINE)
    assert [backend for backend, _ in rows] == ["gloo", "plait"]
    assert rows[0][1] == rows[1][1]
    assert float(rows[0][1]) > 85
