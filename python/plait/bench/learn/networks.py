"""A case as a PyTorch module with a batch, and as the files that the other contenders open."""

import itertools
import json
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.jit._script import script  # torch 2.16 no longer has it under torch.jit.

from plait.bench.learn.cases import BUILT_IN, SCRIPT, Case

LEARNING_RATE = 1e-3


def mlp(*sizes: int) -> nn.Sequential:
    layers = [(nn.Linear(a, b), nn.ReLU()) for a, b in itertools.pairwise(sizes)]
    return nn.Sequential(*list(itertools.chain(*layers))[:-1])


class _Round(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.message = nn.Sequential(*mlp(2 * width, width, width), nn.LayerNorm(width))
        self.update = nn.Sequential(*mlp(2 * width, width, width), nn.LayerNorm(width))

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        ends = torch.cat([nodes.index_select(0, edges[0]), nodes.index_select(0, edges[1])], 1)
        received = torch.zeros_like(nodes).index_add(0, edges[1], self.message(ends))
        return torch.add(nodes, self.update(torch.cat([nodes, received], 1)))


class _Graph(nn.Module):
    def __init__(self, features: int, width: int, rounds: int) -> None:
        super().__init__()
        self.encode = nn.Linear(features, width)
        self.rounds = nn.ModuleList(_Round(width) for _ in range(rounds))
        self.decode = nn.Linear(width, 1)

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        nodes = self.encode(nodes)
        for one in self.rounds:
            nodes = one(nodes, edges)
        values: Tensor = self.decode(nodes)
        return values


def _convolution(*channels: int) -> nn.Sequential:
    layers = [
        (nn.Conv2d(a, b, 3, padding=1, padding_mode="circular"), nn.ReLU())
        for a, b in itertools.pairwise(channels)
    ]
    return nn.Sequential(*list(itertools.chain(*layers))[:-1])


class Problem:
    """It is the same in every process, and its module keeps the first weights."""

    def __init__(self, case: Case, folder: Path) -> None:
        torch.manual_seed(0)
        self.case, self._folder = case, folder
        dtype = getattr(torch, case.dtype)
        self.module: nn.Module
        self.inputs: tuple[Tensor, ...]
        if case.network == "graph":
            self.module = _Graph(features=4, width=64, rounds=3)
            self.inputs = (torch.randn(256, 4), torch.randint(256, (2, 1024)))
        elif case.network == "convolution":
            self.module = _convolution(1, 8, 8, 1)
            self.inputs = (torch.randn(case.batch, 1, 32, 32),)
        else:
            layers = mlp(*case.sizes)
            if case.network:
                layers.insert(1, nn.LayerNorm(case.sizes[1]))
            self.module = layers.to(dtype)
            self.inputs = (torch.randn(case.batch, case.sizes[0], dtype=dtype),)
        self.label = torch.randn_like(self.module(*self.inputs))

    def files(self, form: str) -> tuple[Path, Path | None]:
        """A configuration, and for a built-in network the weights to load."""
        file = self._folder / f"{form}.{'pt' if form in (BUILT_IN, SCRIPT) else 'pt2'}"
        parameters: dict[str, object] = {"filename": str(file)}
        if form == BUILT_IN:
            kind, parameters = "mlp", {"layer_sizes": self.case.sizes}
            script(self._as_built_in()).save(file)  # type: ignore[no-untyped-call]
        elif form == SCRIPT:
            kind = "torchscript"
            script(self.module).save(file)  # type: ignore[no-untyped-call]
        else:
            kind = "pt2"
            torch.export.save(torch.export.export(self.module, self.inputs), file)
        sections = {
            "model": {"type": kind, "parameters": parameters},
            "loss": {"type": "mse"},
            "optimizer": {"type": "adam", "parameters": {"learning_rate": LEARNING_RATE}},
        }
        file.with_suffix(".yaml").write_text(json.dumps(sections))
        return file.with_suffix(".yaml"), file if form == BUILT_IN else None

    def _as_built_in(self) -> nn.Module:
        """The weights under TorchFort's names, with zeros for its second biases."""
        holder = nn.Module()
        layers = [layer for layer in self.module.children() if isinstance(layer, nn.Linear)]
        for i, layer in enumerate(layers):
            holder.add_module(f"fc{i}", layer)
            if layer is not layers[-1]:
                holder.register_parameter(f"b{i}", nn.Parameter(torch.zeros_like(layer.bias)))
        return holder
