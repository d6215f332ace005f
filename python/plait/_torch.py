"""Stands in for the extension module of this name, which is built for the installed torch."""

import sys
from typing import TYPE_CHECKING

from plait._torch_build import load

if TYPE_CHECKING:
    from collections.abc import Callable
    from datetime import timedelta

    import torch
    from torch._C import _distributed_c10d as c10d

    _MakeEngine = Callable[[c10d.Store, int, int, timedelta], c10d.Backend]

    class Backend(c10d.Backend):
        @property
        def hosts(self) -> list[int]: ...
        @property
        def engine(self) -> str: ...
        def average_compressed(
            self,
            tensor: torch.Tensor,
            residual: torch.Tensor,
            bound: float,
            is_relative: bool,
            fast: bool,
            /,
        ) -> c10d.Work: ...

    def make_backend(
        store: c10d.Store,
        rank: int,
        size: int,
        timeout: timedelta,
        global_ranks: list[int],
        make_engine: _MakeEngine,
        /,
    ) -> Backend: ...
    def make_communicator(
        store: c10d.Store, rank: int, size: int, timeout: timedelta, make_engine: _MakeEngine, /
    ) -> object: ...
    def empty(shape: list[int], dtype: torch.dtype, /) -> torch.Tensor: ...
    def is_shared(tensor: torch.Tensor, /) -> bool: ...
    def relay_interrupts() -> None: ...
    def leave_busy_groups() -> None: ...


sys.modules[__name__] = load()
