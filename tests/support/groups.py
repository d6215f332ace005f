"""Runs checks on the ranks of a `plait.Communicator`."""

import contextlib
import time

import pytest

import plait
from support.processes import forked, run_ranks


def run_group(size, function, *, call_timeout=30, **options):
    """Calls `function(comm)` on each of `size` ranks, once all have joined; see `run_ranks`."""
    joined = forked.Barrier(size)
    kept = []

    def main(_):
        # Kept until the process ends, so that only the test decides when a rank leaves.
        kept.append(plait.Communicator(timeout=30))
        kept[0].timeout = call_timeout
        joined.wait(30)
        return function(kept[0])

    return run_ranks(size, main, **options)


@contextlib.contextmanager
def fails(code, *patterns):
    """Expects a `plait.Error` with this code, whose message has every pattern."""
    with pytest.raises(plait.Error) as caught:
        yield
    assert caught.value.code == code, caught.value
    for pattern in patterns:
        caught.match(pattern)


def eventually(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.002)
