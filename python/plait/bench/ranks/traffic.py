"""Counts the bytes that each rank moves. One process forks all ranks, which saves their imports."""

import json
import multiprocessing
import os
import sys

import numpy as np

import plait
from plait.bench.ranks import Rank
from plait.bench.ranks.workload import Buffers, Workload, communicator_call


def count(number: int) -> None:
    os.environ["RANK"] = os.environ["LOCAL_RANK"] = str(number)
    rank = Rank.start()
    buffers = Buffers(rank, lambda count: np.empty(count, np.float32))
    with plait.Communicator() as group:
        moved = []
        for salt, case in enumerate(rank.job.cases):
            data = Workload(case, buffers, rank)
            data.fill(salt)
            before = group.traffic
            communicator_call(group, data)()
            after = group.traffic
            if not data.correct(salt):
                raise RuntimeError(f"wrong result from plait in {case}")
            moved.append(
                [after.host_read - before.host_read, after.host_written - before.host_written]
            )
        most, staging = np.array(moved), np.array([group.staging_bytes])
        group.allreduce(most, "max")
        group.allreduce(staging, "max")
    if number == 0:
        counts = {"moved": most.tolist(), "staging_bytes": staging.item()}
        (rank.folder / "traffic.json").write_text(json.dumps(counts))


def main() -> int:
    context = multiprocessing.get_context("fork")
    size = int(os.environ["WORLD_SIZE"])
    processes = [context.Process(target=count, args=(n,), daemon=True) for n in range(size)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return any(process.exitcode for process in processes)


if __name__ == "__main__":
    sys.exit(main())
