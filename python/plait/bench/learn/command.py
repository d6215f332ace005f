"""The options and the course that `plait bench learn` and `plait bench rl` share."""

import argparse
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from plait.bench import report
from plait.bench.command import at_least, describe_machine, list_of, one_of, print_summary
from plait.bench.comparison import Verdict
from plait.bench.learn import workers

# Each suite's ranks, and what turns its results into tables and verdicts.
Suites = Mapping[str, tuple[int, Callable[[Any, list[Verdict]], Iterable[report.Table]]]]


def add_arguments(parser: argparse.ArgumentParser, **choices: Collection[str]) -> None:
    filters = parser.add_argument_group("filters (each takes a list with commas)")
    for option, names in choices.items():
        filters.add_argument(
            f"--{option}", type=list_of(one_of(names)), default=list(names), help=", ".join(names)
        )
    parser.add_argument(
        "--torchfort",
        type=Path,
        metavar="LIBRARY",
        help="a libtorchfort.so that was built against this Python's torch",
    )
    parser.add_argument(
        "--effort", type=at_least(1), default=1, metavar="N", help="take N times as many samples"
    )
    parser.add_argument("--markdown", action="store_true", help="print the tables as Markdown")


def run(module: str, suites: Suites, arguments: argparse.Namespace) -> int:
    """Fails when a measurement fails or gives a wrong result, but not when a target is missed."""
    if arguments.torchfort and not arguments.torchfort.is_file():
        raise ValueError(f"--torchfort must name libtorchfort.so, but got {arguments.torchfort}")
    findings = report.Findings()
    if not arguments.torchfort:
        findings.left_out["TorchFort"] = "--torchfort names its library"
    job = {
        option: str(value.resolve()) if isinstance(value, Path) else value
        for option, value in vars(arguments).items()
    }
    for name in arguments.suites:
        print(f"Suite {name}", file=sys.stderr)
        ranks, judge = suites[name]
        if results := workers.run(module, name, job, ranks, findings):
            for table in judge(results, findings.verdicts):
                print(table.render(arguments.markdown), end="\n\n", flush=True)
    print_summary(findings, describe_machine(), arguments.markdown)
    return 1 if findings.failures else 0
