"""Times training and inference from C, Fortran and Python, beside PyTorch and TorchFort.

All suites together take about three minutes. For one case:
plait bench learn --suites calls --cases small-32
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from plait.bench import report
from plait.bench.command import at_least, describe_machine, list_of, one_of, print_summary
from plait.bench.comparison import Verdict
from plait.bench.learn import verdicts, workers
from plait.bench.learn.cases import CASES

# Each suite's ranks, and what turns its results into tables and verdicts.
_Judge = Callable[[Any, list[Verdict]], Iterator[report.Table]]
_SUITES: dict[str, tuple[int, _Judge]] = {
    "calls": (1, verdicts.judge_calls),
    "ranks": (2, verdicts.judge_ranks),
    "memory": (1, verdicts.judge_memory),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    filters = parser.add_argument_group("filters (each takes a list with commas)")
    for option, names in (("--suites", list(_SUITES)), ("--cases", list(CASES))):
        filters.add_argument(
            option, type=list_of(one_of(names)), default=names, help=", ".join(names)
        )
    parser.add_argument(
        "--torchfort",
        type=Path,
        metavar="LIBRARY",
        help="a libtorchfort.so that was built against this Python's torch",
    )
    parser.add_argument(
        "--steps",
        type=at_least(1),
        default=1_000_000,
        metavar="N",
        help="over which memory must stay flat (default: 1000000)",
    )
    parser.add_argument(
        "--effort", type=at_least(1), default=1, metavar="N", help="take N times as many samples"
    )
    parser.add_argument("--markdown", action="store_true", help="print the tables as Markdown")


def run(arguments: argparse.Namespace) -> int:
    """Fails when a measurement fails or gives a wrong result, but not when a target is missed."""
    if arguments.torchfort and not arguments.torchfort.is_file():
        raise ValueError(f"--torchfort must name libtorchfort.so, but got {arguments.torchfort}")
    findings = report.Findings()
    if not arguments.torchfort:
        findings.left_out["TorchFort"] = "--torchfort names its library"
    job = {
        "cases": arguments.cases,
        "effort": arguments.effort,
        "steps": arguments.steps,
        "torchfort": arguments.torchfort and str(arguments.torchfort.resolve()),
    }
    for name in arguments.suites:
        print(f"Suite {name}", file=sys.stderr)
        ranks, judge = _SUITES[name]
        if results := workers.run("plait.bench.learn.suites", name, job, ranks, findings):
            for table in judge(results, findings.verdicts):
                print(table.render(arguments.markdown), end="\n\n", flush=True)
    print_summary(findings, describe_machine(), arguments.markdown)
    return 1 if findings.failures else 0
