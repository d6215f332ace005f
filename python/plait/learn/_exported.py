"""An exported program with `train` and `eval`, by the rules of src/learn/export/modes.cpp."""

from collections.abc import Iterator
from typing import Any, Self

import torch
from torch.export.passes import move_to_device_pass
from torch.fx import GraphModule, Node

_FLAGS = ("train", "training", "use_input_stats", "dropout_p")


class Exported(torch.nn.Module):
    """It takes the arguments of the module that was exported, and has that one's state dict."""

    _graph: GraphModule

    def __init__(self, program: torch.export.ExportedProgram) -> None:
        super().__init__()
        graph = move_to_device_pass(program, "cpu").module()
        # Not a child, which would put its own name before those of all tensors.
        shared = ("_modules", "_parameters", "_buffers", "_non_persistent_buffers_set")
        vars(self).update({name: vars(graph)[name] for name in shared}, _graph=graph)
        self._as_exported = [value for _, _, value in self._flags()]

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self.training:
            return self._graph(*args, **kwargs)
        copies = {name: buffer.clone() for name, buffer in self._graph.named_buffers()}
        return torch.func.functional_call(self._graph, copies, args, kwargs)

    def train(self, mode: bool = True) -> Self:
        self.training = mode
        keeps_flags = mode and any(self._as_exported)
        for (node, place, _), exported in zip(self._flags(), self._as_exported, strict=True):
            value = exported if keeps_flags else mode if isinstance(exported, bool) else 0.0
            if isinstance(place, str):
                node.update_kwarg(place, value)
            else:
                node.update_arg(place, value)
        for graph in self._graphs():
            graph.recompile()
        return self

    def _graphs(self) -> list[GraphModule]:
        return [part for part in self._graph.modules() if isinstance(part, GraphModule)]

    def _flags(self) -> Iterator[tuple[Node, int | str, bool | float]]:
        """Each argument that `training` has decided: its node, its place there and its value."""
        for node in (node for graph in self._graphs() for node in graph.graph.nodes):
            schema = getattr(node.target, "_schema", None)
            if schema is None or not schema.name.startswith("aten::"):
                continue
            names = [argument.name for argument in schema.arguments]
            given = dict(zip(names, node.args, strict=False)) | dict(node.kwargs)
            if "_norm" in schema.name and given.get("running_mean") is None:
                continue
            for name in _FLAGS:
                if isinstance(value := given.get(name), bool | float):
                    yield node, name if name in node.kwargs else names.index(name), value
