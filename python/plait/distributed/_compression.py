"""Compressed gradients for DDP."""

import torch
from torch._C._distributed_c10d import GradBucket
from torch.nn.parallel import DistributedDataParallel

from plait._codec import the_bound


def compress_gradients(
    model: DistributedDataParallel,
    rel_error: float | None = None,
    *,
    max_error: float | None = None,
    level: str = "small",
) -> None:
    """Makes DDP compress the gradients that cross between hosts, with error feedback.

    `rel_error` counts from the range of each bucket over all ranks, and is 1e-3 by default. What a
    step rounds away is added to the next, so small gradients are delayed and not lost.
    """
    from plait import _torch

    if not isinstance(model, DistributedDataParallel):
        raise TypeError(f"got a {type(model).__name__}; expected a DistributedDataParallel model")
    is_relative = max_error is None
    bound = the_bound(max_error, 1e-3 if is_relative and rel_error is None else rel_error)
    if not 0 < bound < float("inf"):
        name = "rel_error" if is_relative else "max_error"
        raise ValueError(f"{name} is {bound}; give a finite positive number")
    if level not in ("small", "fast"):
        raise ValueError(f"level is {level!r}; give 'small' or 'fast'")
    # The hook must not hold the model: the collector cannot see a cycle through DDP's reducer.
    group = model.process_group
    backend = group._get_backend(next(model.parameters()).device)
    if not isinstance(backend, _torch.Backend):
        raise ValueError(f"the model's group has the backend {backend.name()!r}; expected 'plait'")
    if not backend.engine:
        return  # On one host nothing crosses, and DDP is faster without a hook.

    # For each bucket: its parameters, which change when DDP rebuilds it, and their residual.
    residuals: dict[int, tuple[list[int], torch.Tensor]] = {}

    def hook(_: object, bucket: GradBucket) -> torch.futures.Future[torch.Tensor]:
        gradients = bucket.buffer()
        if gradients.is_sparse or not gradients.is_floating_point():
            work = group.allreduce([gradients.div_(backend.size())])
        else:
            members = [id(parameter) for parameter in bucket.parameters()]
            if bucket.index() not in residuals or residuals[bucket.index()][0] != members:
                residuals[bucket.index()] = members, torch.zeros_like(gradients, device="cpu")
            residual = residuals[bucket.index()][1]
            work = backend.average_compressed(
                gradients, residual, bound, is_relative, level == "fast"
            )
        averaged: torch.futures.Future[torch.Tensor] = work.get_future().then(
            lambda done: done.value()[0]
        )
        return averaged

    model.register_comm_hook(None, hook)
