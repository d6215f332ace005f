"""Runs a suite in processes of its own: pinned, with one thread, and apart from a peer's crash."""

import importlib.metadata
import importlib.util
import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plait.bench import launch, measure
from plait.bench.learn.native import TIMING_LIBRARY
from plait.bench.report import Findings


@dataclass(frozen=True)
class Worker:
    job: Mapping[str, Any]
    rank: int
    folder: Path  # This rank's own.
    left_out: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def run(module: str, suite: str, job: Mapping[str, Any], ranks: int, findings: Findings) -> Any:
    """What rank 0 of `module`, which calls `serve`, has found. None if `findings` says why not."""
    if importlib.util.find_spec("torch") is None:
        findings.left_out[suite] = "PyTorch is not installed"
    elif not TIMING_LIBRARY.exists():
        findings.left_out[suite] = "this Plait was built without PLAIT_BUILD_BENCHMARKS"
    elif len(launch.cores()) < ranks:
        findings.left_out[suite] = f"it needs {ranks} cores"
    else:
        findings.versions["PyTorch"] = importlib.metadata.version("torch")
        with launch.workspace(ranks) as folder, launch.one_host() as host:
            words = [sys.executable, "-m", module, suite, str(folder), json.dumps(job)]
            try:
                launch.run(*measure.as_torchrun(words, [host] * ranks))
            except launch.LaunchError as error:
                findings.failures[suite] = str(error)
                return None
            results, left_out, failures = json.loads((folder / "0" / "found.json").read_text())
        findings.left_out |= left_out
        findings.failures |= failures
        return results
    return None


def serve(suites: Mapping[str, Callable[[Worker], object]]) -> None:
    suite, folder, job = sys.argv[1:]
    rank = int(os.environ["RANK"])
    os.sched_setaffinity(0, {launch.cores()[rank]})
    os.environ["PLAIT_THREADS"] = "1"
    worker = Worker(json.loads(job), rank, Path(folder, str(rank)))
    worker.folder.mkdir()
    found = [suites[suite](worker), worker.left_out, worker.failures]
    (worker.folder / "found.json").write_text(json.dumps(found))
