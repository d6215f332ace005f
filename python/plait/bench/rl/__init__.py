"""Times reinforcement learning, and compares its returns, beside Stable-Baselines3 and TorchFort.

The suite returns takes about a quarter of an hour, and the others two minutes. For one case:
plait bench rl --suites calls --cases sac-64
"""

import argparse
from pathlib import Path

from plait.bench.command import at_least
from plait.bench.learn import command
from plait.bench.rl import verdicts
from plait.bench.rl.cases import CASES
from plait.bench.rl.tasks import TASKS

_SUITES: command.Suites = {
    "calls": (1, verdicts.judge_calls),
    "replay": (1, verdicts.judge_replay),
    "buffers": (1, verdicts.judge_buffers),
    "returns": (1, verdicts.judge_returns),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    command.add_arguments(parser, suites=_SUITES, cases=CASES, tasks=TASKS)
    parser.add_argument(
        "--entries",
        type=at_least(1000),
        default=1_000_000,
        metavar="N",
        help="of a large replay buffer (default: 1000000)",
    )
    parser.add_argument(
        "--seeds", type=at_least(2), default=5, metavar="N", help="for each task (default: 5)"
    )
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="FILE",
        help="keep Stable-Baselines3's learning curves there, and use those it already has",
    )


def run(arguments: argparse.Namespace) -> int:
    return command.run("plait.bench.rl.suites", _SUITES, arguments)
