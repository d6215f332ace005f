"""What torch has to be told beyond the backend itself. Groups of other backends are unaffected."""

import functools
import os
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils._pytree import tree_map_only

from plait_autoload import NAME

_DDP_OPT_OUT = "DDP_DISABLE_COMM_MEM"
_RECORDER_SIZES = ("TORCH_FR_BUFFER_SIZE", "TORCH_NCCL_TRACE_BUFFER_SIZE")


@functools.cache
def install() -> object:
    """Takes effect once. The cache keeps the result alive, and with it the kernels."""
    if _DDP_OPT_OUT not in os.environ:
        torch.nn.modules.module.register_module_module_registration_hook(_share_ddp_buckets)
    if not any(os.environ.get(name) for name in _RECORDER_SIZES):
        # From 2.15 torch records a Python stack for each call, which takes longer than the call.
        exempt: set[str] = getattr(dist.distributed_c10d, "_FR_SELF_RECORDING_BACKENDS", set())
        exempt.add(NAME)
    return _pass_pending_signs()


def _backends(group: dist.ProcessGroup) -> set[str]:
    return {group._get_backend(device).name() for device in group._device_types}


def _share_ddp_buckets(parent: torch.nn.Module, name: str, _: torch.nn.Module | None) -> None:
    """DDP asks the backend for its buckets' memory only when a variable says so.

    The variable would also change DDP over NCCL, so it follows the group of the latest DDP model.
    """
    if isinstance(parent, DistributedDataParallel) and name == "module":
        group = getattr(parent, "process_group", None)
        if isinstance(group, dist.ProcessGroup) and _backends(group) == {NAME}:
            os.environ[_DDP_OPT_OUT] = "0"
        else:
            os.environ.pop(_DDP_OPT_OUT, None)


def _pass_pending_signs() -> torch.library.Library:
    """Lets views such as `z.conj()` and `z.conj().imag` reach the backend as they are.

    Torch does not know that c10d's operators write to their arguments. It would hand the backend a
    temporary copy of such a view, and the result would be lost without an error.
    """
    library = torch.library.Library("c10d", "IMPL")  # type: ignore[no-untyped-call]
    for name in torch._C._dispatch_get_all_op_names():
        namespace, _, short_name = name.partition("::")
        if namespace == "c10d" and short_name.endswith("_"):
            operator = getattr(torch.ops.c10d, short_name).default
            for key, resolve in ("Conjugate", torch.resolve_conj), ("Negative", torch.resolve_neg):
                if not torch._C._dispatch_has_kernel_for_dispatch_key(name, key):
                    kernel = functools.partial(_redispatch, operator, key, resolve)
                    library.impl(short_name, kernel, key, with_keyset=True)  # type: ignore[no-untyped-call]
    return library


def _redispatch(
    operator: Any,
    key: str,
    resolve: Callable[[torch.Tensor], torch.Tensor],
    keys: torch.DispatchKeySet,
    *arguments: object,
) -> Any:
    boxed = next(argument for argument in arguments if isinstance(argument, torch.ScriptObject))
    if NAME not in _backends(dist.ProcessGroup.unbox(boxed)):
        arguments = tree_map_only(torch.Tensor, resolve, arguments)
    return operator.redispatch(keys.remove(getattr(torch.DispatchKey, key)), *arguments)
