"""Follows a learner's log and uploads it to Weights & Biases, until the log falls silent or the
command is interrupted. The library's own variables apply, such as WANDB_MODE=offline."""

import argparse
import contextlib
import signal
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from plait.metrics.log import Follower

_TICK_SECONDS = 0.1
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "log", type=Path, nargs="?", help="the log or its folder (default: $PLAIT_LOGDIR)"
    )
    parser.add_argument("--wandb_dir", metavar="FOLDER", help="where wandb keeps its own files")
    parser.add_argument("--wandb_entity", metavar="NAME", help="the user or team that owns the run")
    parser.add_argument("--wandb_project", metavar="NAME", help="the run's project")
    parser.add_argument("--wandb_group", metavar="NAME", help="the run's group")
    parser.add_argument("--run_tag", metavar="NAME", help="the run's name")
    parser.add_argument(
        "--polling_interval",
        type=_seconds,
        default=5,
        metavar="SECONDS",
        help="between two looks at the log (default: 5)",
    )
    parser.add_argument(
        "--timeout",
        type=_seconds,
        default=60,
        metavar="SECONDS",
        help="of silence that end the run; 0 uploads what is there, inf never ends (default: 60)",
    )
    parser.add_argument("--verbose", action="store_true", help="name each metric and configuration")


def run(arguments: argparse.Namespace) -> None:
    follower = Follower(arguments.log)
    try:
        from plait.metrics.upload import uploading
    except ImportError as error:
        raise ImportError(f"{error}; pip install 'plait[wandb]' brings it") from error

    _wait(arguments.timeout, until=lambda: _has_file(follower))
    file = follower.file()
    with (
        uploading(
            arguments.verbose,
            dir=arguments.wandb_dir,
            entity=arguments.wandb_entity,
            project=arguments.wandb_project,
            group=arguments.wandb_group,
            name=arguments.run_tag,
        ) as upload,
        _noting_signals() as is_interrupted,
    ):
        print(f"Following {file}", flush=True)
        deadline = time.monotonic() + arguments.timeout
        while True:
            is_last_look = is_interrupted()
            before = upload.count
            with contextlib.suppress(FileNotFoundError):  # A new run may be about to replace it.
                for name, step, value in follower.news():
                    upload.add(name, step, value)
            upload.add_configurations(file.parent)
            if upload.count > before:
                deadline = time.monotonic() + arguments.timeout
            if is_last_look or (left := deadline - time.monotonic()) <= 0:
                break
            _wait(min(arguments.polling_interval, left), until=is_interrupted)
    if follower.damaged:
        print(f"plait wandb: damaged lines left out: {follower.damaged}", file=sys.stderr)
    reason = "an interruption" if is_last_look else f"{arguments.timeout:g} s of silence"
    print(f"Finished after {reason}. Values logged: {upload.count:,}")


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if float(text) >= 0:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds, 0 or more")


def _has_file(follower: Follower) -> bool:
    try:
        follower.file()
    except FileNotFoundError:
        return False
    return True


def _wait(seconds: float, until: Callable[[], bool]) -> None:
    end = time.monotonic() + max(seconds, _TICK_SECONDS)
    while not until() and (left := end - time.monotonic()) > 0:
        time.sleep(min(left, _TICK_SECONDS))


@contextlib.contextmanager
def _noting_signals() -> Iterator[Callable[[], bool]]:
    """The first signal is only noted, so that the rest of the log goes up. A second one acts."""
    before = {number: signal.getsignal(number) for number in _SIGNALS}
    noted = []

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        noted.append(number)
        restore()

    for number in _SIGNALS:
        signal.signal(number, note)
    try:
        yield lambda: bool(noted)
    finally:
        restore()
