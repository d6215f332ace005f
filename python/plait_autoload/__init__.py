"""Tells torch.distributed about the "plait" backend.

Torch calls `register` through an entry point inside every `import torch`. So this is a package of
its own, which loads nothing of Plait until a group is made.
"""

import atexit
import contextlib
import sys
from typing import Any

NAME = "plait"


def register() -> None:
    """Registers the backend. It never raises, since that would break the import of torch."""
    with contextlib.suppress(Exception):
        import torch.distributed as dist

        if NAME not in dist.Backend.backend_list:
            dist.Backend.register_backend(NAME, _create, extended_api=True, devices=["cpu", "cuda"])
            # Handlers run last to first, so the user's may still use the groups.
            atexit.register(_leave)


def _create(group: Any, options: object) -> Any:
    from plait.distributed._backend import create

    return create(group, options)


def _leave() -> None:
    if leave := getattr(sys.modules.get("plait._torch"), "leave_busy_groups", None):
        leave()
