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
        super().__init__(_glue.reader(config), name, comm, _glue.cuda_index(device))
