"""What Plait adds to torch.distributed. The backend itself needs no import: see docs/pytorch.md."""

import operator
from collections.abc import Sequence
from datetime import timedelta

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import PrefixStore
from torch.distributed.rendezvous import rendezvous

import plait_autoload
from plait.distributed._backend import Options, gloo
from plait.distributed._compression import compress_gradients

__all__ = ["Options", "communicator_from_environment", "compress_gradients", "empty", "is_shared"]

plait_autoload.register()


def empty(
    shape: int | Sequence[int],
    dtype: torch.dtype | None = None,
    group: dist.ProcessGroup | None = None,
) -> torch.Tensor:
    """An uninitialised CPU tensor in shared memory, which collectives use without a copy.

    It is no collective, and the tensor serves every Plait group. Naming a `group` checks that it is
    one.
    """
    from plait import _torch

    if group is not None and "cpu:plait" not in dist.get_backend_config(group).split(","):
        raise ValueError(
            f"got a group with the backend {dist.get_backend(group)!r}, which gains nothing from "
            "shared memory; expected 'plait'"
        )
    if not isinstance(dtype, torch.dtype | None):
        raise TypeError(f"got the dtype {dtype!r}; expected a torch.dtype such as torch.float32")
    extents = [operator.index(n) for n in (shape if isinstance(shape, Sequence) else [shape])]
    if any(extent < 0 for extent in extents):
        raise ValueError(f"got the shape {tuple(extents)}; expected no negative extent")
    return _torch.empty(extents, dtype or torch.get_default_dtype())


def is_shared(tensor: torch.Tensor) -> bool:
    """Whether the tensor lives in Plait's shared memory."""
    from plait import _torch

    return _torch.is_shared(tensor)


def communicator_from_environment(timeout: float | None = None) -> object:
    """All ranks of a torchrun job, with Gloo between hosts; `plait.Communicator` uses this.

    Returns a capsule named "plait.Communicator" that owns a C++ `plait::Communicator`.
    """
    from plait import _torch

    limit = dist.default_pg_timeout if timeout is None else timedelta(seconds=timeout)
    store, rank, size = next(rendezvous("env://", timeout=limit))
    own_store = PrefixStore("plait.Communicator", store)
    return _torch.make_communicator(own_store, rank, size, limit, gloo)
