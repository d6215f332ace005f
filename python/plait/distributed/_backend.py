"""Makes the backend of one process group."""

import signal
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import ClassVar

from torch._C import _distributed_c10d as c10d

from plait.distributed import _integration


def gloo(store: c10d.Store, rank: int, size: int, timeout: timedelta) -> c10d.Backend:
    return c10d.ProcessGroupGloo(store, rank, size, timeout)


@dataclass(frozen=True)
class Options:
    """The `pg_options` of a Plait group.

    `engine(store, rank, size, timeout)` returns the c10d backend that carries data between hosts.
    It is called on every rank, and only when the group spans hosts.
    """

    engine: Callable[[c10d.Store, int, int, timedelta], c10d.Backend] = gloo

    _timeout: ClassVar[None] = None  # DeviceMesh reads this from any backend's options.


def create(group: c10d._DistributedBackendOptions, options: object) -> c10d.Backend:
    from plait import _torch

    # A group with several backends hands the same options to each.
    engine = (options if isinstance(options, Options) else Options()).engine

    def make_engine(store: c10d.Store, rank: int, size: int, timeout: timedelta) -> c10d.Backend:
        backend = engine(store, rank, size, timeout)
        if not isinstance(backend, c10d.Backend):
            raise TypeError(
                f"Options.engine returned {backend!r}; expected a c10d Backend such as a "
                "ProcessGroupGloo"
            )
        return backend

    _integration.install()
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        _torch.relay_interrupts()
    return _torch.make_backend(
        group.store,
        group.group_rank,
        group.group_size,
        group.timeout,
        group.global_ranks_in_group,
        make_engine,
    )
