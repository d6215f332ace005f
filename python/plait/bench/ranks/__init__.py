"""The programs that the ranks of a Python measurement run.

Each is started as `python -m MODULE FOLDER` with torchrun's variables, and reads its `Job` from
that folder.
"""

import json
import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from plait.bench.cases import Case


@dataclass(frozen=True)
class Job:
    cases: list[Case]
    effort: int = 1
    cpus: list[int] | None = None  # Rank r is pinned to the r-th; None leaves it to the kernel.
    # Without SCHED_BATCH, Gloo's event thread often takes the core from a thread that holds a
    # lock, and spins on that lock for a whole time slice.
    batch_scheduling: bool = False
    notes_distance: bool = False
    one_host: bool = True

    def save(self, folder: Path) -> None:
        (folder / "job.json").write_text(json.dumps(asdict(self)))


@dataclass(frozen=True)
class Rank:
    number: int
    size: int
    folder: Path
    job: Job

    @staticmethod
    def start() -> "Rank":
        """Reads the job and sets up this thread, and so the threads it starts later."""
        folder = Path(sys.argv[1])
        fields = json.loads((folder / "job.json").read_text())
        job = Job(**fields | {"cases": [Case(*case) for case in fields["cases"]]})
        rank = Rank(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), folder, job)
        if job.cpus:
            os.sched_setaffinity(0, {job.cpus[rank.number % len(job.cpus)]})
        if job.batch_scheduling:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        return rank
