"""A Gloo group and a Plait group of the same ranks."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import cast

import torch
import torch.distributed as dist

from plait.bench.ranks import Rank

VERSION = f"PyTorch {torch.__version__}"


@contextmanager
def process_groups(rank: Rank) -> Iterator[dict[str, dist.ProcessGroup]]:
    """Neither is the default group, so that calls take the same way through PyTorch."""
    timeout = timedelta(minutes=1)
    store = (rank.folder / "store").as_uri()
    dist.init_process_group("gloo", store, timeout, world_size=rank.size, rank=rank.number)
    yield {
        name: cast(dist.ProcessGroup, dist.new_group(backend=backend, timeout=timeout))
        for name, backend in (("peer", "gloo"), ("plait", "plait"))
    }
    dist.barrier()
    dist.destroy_process_group()
