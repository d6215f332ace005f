"""Times training and inference from C, Fortran and Python, beside PyTorch and TorchFort.

All suites together take about two minutes. For one case:
plait bench learn --suites calls --cases small-32
"""

import argparse

from plait.bench.command import at_least
from plait.bench.learn import command, verdicts
from plait.bench.learn.cases import CASES

_SUITES: command.Suites = {
    "calls": (1, verdicts.judge_calls),
    "ranks": (2, verdicts.judge_ranks),
    "memory": (1, verdicts.judge_memory),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    command.add_arguments(parser, suites=_SUITES, cases=CASES)
    parser.add_argument(
        "--steps",
        type=at_least(1),
        default=1_000_000,
        metavar="N",
        help="over which memory must stay flat (default: 1000000)",
    )


def run(arguments: argparse.Namespace) -> int:
    return command.run("plait.bench.learn.suites", _SUITES, arguments)
