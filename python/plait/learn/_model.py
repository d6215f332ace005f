"""Supervised learning."""

from typing import Any

from plait import _core
from plait.learn import _glue


class Model(_core.Model):
    """A network with its loss and optimizer, as a YAML file or a dict of that form describes it.

    Methods take an array, or a list of them. With `comm`, creation, `train` and `validate` are
    collective. A call that raises leaves the model as it was.
    """

    __module__ = "plait.learn"

    def __init__(
        self,
        config: _glue.Config,
        *,
        name: str = "model",
        comm: _core.Communicator | None = None,
        device: Any = "cpu",
    ) -> None:
        read, cuda_index = _glue.setup(config, device)
        super().__init__(read, name, comm, cuda_index)
