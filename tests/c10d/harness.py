"""Runs a function on the ranks of a Plait process group."""

import contextlib
import os
import tempfile
import time
from datetime import timedelta

import torch
import torch.distributed as dist

from support.processes import run_ranks

TORCH_RELEASE = tuple(int(part) for part in torch.__version__.split(".")[:2])

# Newer releases warn about the older names.
all_gather_single = getattr(dist, "all_gather_single", dist.all_gather_into_tensor)
reduce_scatter_single = getattr(dist, "reduce_scatter_single", dist.reduce_scatter_tensor)


def join(store, backend="plait", seconds=30, **options):
    """Makes the default group of a rank that `run_ranks` started."""
    dist.init_process_group(
        backend,
        store=store,
        rank=int(os.environ["RANK"]),
        world_size=int(os.environ["WORLD_SIZE"]),
        timeout=timedelta(seconds=seconds),
        **options,
    )


@contextlib.contextmanager
def store_file():
    """The path for a FileStore, which reaches every network namespace."""
    with tempfile.TemporaryDirectory() as folder:
        yield f"{folder}/store"


def run_group(ranks, function, *, backend="plait", options=None, destroy=True, **launch):
    """Like `run_ranks`, inside a default group. `options` go to `init_process_group`."""
    with store_file() as path:

        def main(rank):
            join(dist.FileStore(path), backend, **(options or {}))
            result = function(rank)
            if destroy:
                dist.destroy_process_group()
            return result

        return run_ranks(ranks, main, **launch)


def backend_of(group=None):
    return (group or dist.group.WORLD)._get_backend(torch.device("cpu"))


def set_timeout(seconds):
    dist.group.WORLD.set_timeout(timedelta(seconds=seconds))


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True, check_device=False)


def wait_until(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.002)
