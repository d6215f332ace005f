"""Draws the metrics that a learner has logged, and lists their last values."""

import argparse
import fnmatch
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from plait.bench.report import Table
from plait.files.atomic import new_file
from plait.metrics.log import Follower, Name, Series, printable

_FORMATS = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "log", type=Path, nargs="?", help="the log or its folder (default: $PLAIT_LOGDIR)"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help=f"the picture to write or replace: {', '.join(_FORMATS)} (default: beside the log)",
    )
    parser.add_argument(
        "-m",
        "--metric",
        action="append",
        metavar="NAME",
        help="draw only this metric, or a pattern such as '*loss*'; may be repeated",
    )
    parser.add_argument(
        "--model", action="append", metavar="NAME", help="likewise, a model or a part of an agent"
    )
    parser.add_argument(
        "--scale",
        choices=["auto", "linear", "log"],
        default="auto",
        help="of the values (default: logarithmic where they span decades)",
    )
    parser.add_argument(
        "--smooth", type=int, default=1, metavar="N", help="draw the mean of the last N values"
    )


def run(arguments: argparse.Namespace) -> None:
    if arguments.smooth < 1:
        raise ValueError(f"--smooth is {arguments.smooth}, but must be at least 1")
    follower = Follower(arguments.log)
    file = follower.file()
    output: Path = arguments.output or file.with_suffix(".png")
    if output.suffix.lower() not in _FORMATS:
        raise ValueError(f"the output {output} must end in one of {', '.join(_FORMATS)}")
    if output.exists() and output.samefile(file):
        raise ValueError(f"the output {output} is the log itself; choose another name")
    try:
        from plait.metrics.picture import draw
    except ImportError as error:
        raise ImportError(f"{error}; pip install 'plait[plot]' brings it") from error

    log = follower.series()
    if follower.damaged:
        print(f"plait plot: damaged lines left out: {follower.damaged}", file=sys.stderr)
    if not log:
        raise ValueError(
            f"{file} holds no metrics; a model logs its first after `report_frequency` steps"
        )
    subjects = _chosen("--model", arguments.model, (name.subject for name in log))
    log = {name: series for name, series in log.items() if name.subject in subjects}
    metrics = _chosen("--metric", arguments.metric, (name.metric for name in log))
    log = {name: log[name] for metric in metrics for name in log if name.metric == metric}

    figure = draw(log, arguments.scale, arguments.smooth)
    with new_file(output, overwrite=True) as picture:
        figure.savefig(picture, format=output.suffix[1:].lower())
    print(_summary(f"{file} -> {output}", log).render(markdown=False))


def _chosen(option: str, patterns: Sequence[str] | None, names: Iterable[str]) -> list[str]:
    known = list(dict.fromkeys(names))
    chosen = []
    for pattern in patterns or ():
        matches = [pattern] if pattern in known else fnmatch.filter(known, pattern)
        if not matches:
            choices = ", ".join(map(repr, known))
            raise ValueError(f"{option} {pattern!r} matches nothing; choose from {choices}")
        chosen += matches
    return list(dict.fromkeys(chosen)) or known


def _summary(title: str, log: Mapping[Name, Series]) -> Table:
    rows = [
        [*map(printable, name), f"{series.steps[-1]:,}", f"{series.values[-1]:.6g}"]
        for name, series in log.items()
    ]
    return Table(title, ["model", "metric", "last step", "last value"], rows, text_columns=2)
