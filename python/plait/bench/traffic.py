"""The bytes that each rank moves, and the memory that it holds, as a host gets more ranks."""

import json
from collections.abc import Sequence

from plait.bench import launch, measure, targets
from plait.bench.cases import MIB, Case
from plait.bench.comparison import Verdict
from plait.bench.ranks import Job
from plait.bench.report import Findings, Table


def count(cases: list[Case], group_sizes: Sequence[int], findings: Findings) -> None:
    moved: dict[Case, list[tuple[float, float]]] = {case: [] for case in cases}
    staging = []
    for ranks in group_sizes:
        with launch.workspace(ranks) as folder, launch.one_host() as host:
            # The first rank forks the others.
            launch.run(measure.rank_commands("traffic", Job(cases), [host] * ranks, folder)[0])
            counts = json.loads((folder / "traffic.json").read_text())
        staging.append(counts["staging_bytes"])
        for case, (read, written) in zip(cases, counts["moved"], strict=True):
            moved[case].append((read / case.bytes, written / case.bytes))

    rows = [[str(case), *(f"{r:.2f} / {w:.2f}" for r, w in moved[case])] for case in cases]
    rows.append(["staging memory", *map(_mebibytes, staging)])
    title = "The most bytes that a rank reads / writes, in multiples of the tensor"
    findings.tables.append(Table(title, ["case", *(f"{n} ranks" for n in group_sizes)], rows))

    limit, most = targets.STAGING_BYTES, max(staging)
    findings.verdicts.append(
        Verdict(
            "Staging memory of a rank",
            f"at most {_mebibytes(limit)}",
            _mebibytes(most),
            most <= limit,
        )
    )
    large = [case for case in cases if case.collective == "allreduce" and case.bytes >= MIB]
    if large:
        reads = max(read for case in large for read, _ in moved[case])
        findings.verdicts.append(
            Verdict(
                "Bytes a rank reads in allreduce, from 1 MiB",
                f"at most {targets.ALLREDUCE_READS}x the tensor",
                f"{reads:.2f}x",
                reads <= targets.ALLREDUCE_READS,
            )
        )


def _mebibytes(size: int) -> str:
    return f"{size / MIB:.2f} MiB"
