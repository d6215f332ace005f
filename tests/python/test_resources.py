"""Memory, CPU time, and what is left when a process ends."""

import contextlib
import os
import re
import signal
import socket
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

import plait
from support.groups import eventually, fails, run_group
from support.processes import run_programs


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def holdings():
    maps = Path("/proc/self/maps").read_text()
    return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task")), maps.count("memfd")


def test_memory_is_flat_over_a_million_calls():
    def main(comm):
        x, y = np.zeros(4), np.zeros(4)

        def calls(rounds):
            for _ in range(rounds):
                for _ in range(32):
                    comm.allreduce(x)
                    comm.broadcast(x)
                    comm.allgather(x)
                comm.alltoall([x, y])
                comm.iallreduce(y).wait()
                comm.isend(x, 1 - comm.rank)
                comm.recv(y)

        calls(2000)
        dtype = x.dtype
        before = resident_bytes(), sys.getrefcount(dtype), sys.getrefcount(x)
        calls(10_000)
        # Less than a byte for each call, and than 32 for each of the rarer ones.
        assert resident_bytes() - before[0] < 256 << 10
        after = sys.getrefcount(dtype), sys.getrefcount(x)
        assert after == before[1:]

    run_group(2, main, timeout=300)


def test_a_large_call_needs_at_most_eight_mebibytes():
    def main(comm):
        x, y = np.ones(16 << 20, "f4"), np.ones(16 << 20, "f4")
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before = resident_bytes()
        comm.allreduce(x)
        comm.allreduce(x[::2])
        comm.broadcast(x)
        comm.alltoall(x, out=y)
        comm.allgather(x[::2], out=y)
        comm.send(x, 1) if comm.rank == 0 else comm.recv(y)
        peak = re.search(r"VmHWM:\s+(\d+) kB", Path("/proc/self/status").read_text())
        # A process also counts the pages of its peer's buffers that it has read.
        assert int(peak[1]) * 1024 - before <= comm.size * (8 << 20)
        assert comm.staging_bytes <= 8 << 20

    run_group(2, main)


def test_closed_groups_and_freed_arrays_give_everything_back():
    def main(comm):
        def cycle():
            with comm.split(0) as group:
                group.iallreduce(plait.empty(100_000, "i1")).wait()
            comm.barrier()

        cycle()
        before = holdings()
        for _ in range(30):
            cycle()
        eventually(lambda: all(map(int.__le__, holdings(), before)))
        comm.barrier()

    run_group(2, main)


@pytest.mark.parametrize("state", ["idle", "receiving in the background", "blocked"])
def test_a_waiting_rank_uses_under_one_percent_of_a_core(state):
    seconds = 1.0

    def main(comm):
        x = np.ones(1)
        comm.iallreduce(x).wait()
        if comm.rank == 1:
            time.sleep(seconds)
            return comm.isend(x, 0).wait() if state != "idle" else None
        work = comm.irecv(x, 1) if state.startswith("receiving") else None
        before = time.process_time()
        comm.recv(x, 1) if state == "blocked" else time.sleep(seconds)
        assert time.process_time() - before < seconds / 100
        return work and work.wait()

    run_group(2, main)


def test_nothing_is_left_behind_after_a_kill(tmp_path):
    def main(comm):
        comm.allreduce(plait.empty(1_000_000, "i1"))
        # Neither the shared memory nor a socket has a name in any file system.
        mapped = Path("/proc/self/maps").read_text().splitlines()
        files = {line.split(maxsplit=5)[5] for line in mapped if " rw-s " in line}
        assert any("memfd:" in name for name in files)
        assert all(name.endswith("(deleted)") for name in files)
        for descriptor in map(int, os.listdir("/proc/self/fd")):
            with contextlib.suppress(OSError):
                opened = socket.socket(fileno=descriptor)
                name = opened.getsockname()
                opened.detach()
                assert name[:1] != "/"
        comm.barrier()
        if comm.rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        with fails("peer_lost"):
            comm.barrier()

    folders = dict.fromkeys(["TMPDIR", "HOME", "XDG_RUNTIME_DIR"], str(tmp_path))
    run_group(2, main, lost=[1], env=folders)
    assert list(tmp_path.iterdir()) == []


EXITS = {
    "without close": "comm.allreduce(x)",
    "with calls that nobody matches": """
        works = [comm.irecv(x, tag=1), comm.isend(x.copy(), 1 - comm.rank, tag=2)]
        comm.irecv(x.copy(), tag=3)
        if comm.rank == 0:
            works.append(comm.iallreduce(x.copy()))
    """,
    "with calls under way": "for _ in range(20): comm.iallreduce(x.copy())",
    "with a daemon thread in calls": """
        def forever():
            with contextlib.suppress(plait.Error):
                while True:
                    comm.iallreduce(x).wait()
                    comm.barrier()
        threading.Thread(target=forever, daemon=True).start()
        time.sleep(0.05)
    """,
    "with a call in an exit handler": "atexit.register(comm.allreduce, x)",
    "after a forked child's exit": """
        works = [comm.irecv(x.copy()), comm.iallreduce(x.copy())]
        if os.fork() == 0:
            sys.exit()
        assert os.wait()[1] == 0
        comm.send(x, 1 - comm.rank)
        assert works[0].wait() == 1 - comm.rank
        comm.allreduce(x)
    """,
}


@pytest.mark.parametrize("case", EXITS)
def test_exit_is_clean(case):
    script = (
        "import atexit, contextlib, os, sys, threading, time, plait\n"
        "comm, x = plait.Communicator(), plait.empty(1_000_000, 'i4')\n"
        "comm.ibarrier().wait()\n"
    ) + textwrap.dedent(EXITS[case])
    results = run_programs(2, [sys.executable, "-Wignore", "-c", script], timeout=30)
    assert [result.stderr for result in results] == ["", ""]
