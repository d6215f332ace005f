"""The built-in network and the scaling of tensors, as PyTorch modules."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

Scale = Mapping[str, Any] | None


class Dense(torch.nn.Module):
    """A tree of linear layers, as the entry "network" of plait.json describes it."""

    def __init__(self, network: Mapping[str, Any], weights: Mapping[str, torch.Tensor]) -> None:
        super().__init__()
        self.description = network
        for layer in network["layers"]:
            if layer["inputs"]:
                linear = torch.nn.Linear(layer["inputs"], layer["outputs"], device="meta")
                self.add_module(layer["name"], linear)
            else:
                vector = torch.nn.Parameter(torch.empty(layer["outputs"], device="meta"))
                self.register_parameter(layer["name"], vector)
        self.load_state_dict(weights, assign=True)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor | tuple[torch.Tensor, ...]:
        network = self.description
        joined = self._join(inputs).to(next(self.parameters()).dtype)
        values: list[torch.Tensor] = []
        for layer in network["layers"]:
            source = joined if layer["source"] < 0 else values[layer["source"]]
            part = getattr(self, layer["name"])
            value = part(source) if layer["inputs"] else part.expand(*joined.shape[:-1], -1)
            if layer["activation"] != "identity":
                value = getattr(torch.nn.functional, layer["activation"])(value)
            if layer["dropout"]:
                value = torch.nn.functional.dropout(value, network["dropout"], self.training)
            values.append(value)
        outputs = tuple(
            values[output["layer"]].narrow(-1, output["first"], output["width"])
            for output in network["outputs"]
        )
        return outputs[0] if len(outputs) == 1 else outputs

    def _join(self, inputs: Sequence[torch.Tensor]) -> torch.Tensor:
        count, first = self.description["inputs"], inputs[0]
        if len(inputs) != count:
            raise TypeError(f"the network takes {count} tensors, but got {len(inputs)}")
        if not self.description["flatten"] and first.dim() > 0:
            return first
        width = self.description["layers"][0]["inputs"]
        if first.dim() == 0 or (first.dim() == 1 and width > 1):
            return torch.cat([part.reshape(1, -1) for part in inputs], 1)
        return torch.cat([part.unsqueeze(-1).flatten(1) for part in inputs], 1)


class Scaled(torch.nn.Module):
    """`network`, taking and giving tensors in the caller's units."""

    def __init__(
        self, network: torch.nn.Module, inputs: Sequence[Scale], outputs: Sequence[Scale]
    ) -> None:
        super().__init__()
        self.network = network
        self.input_scales = inputs
        self.output_scales = outputs

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        real = (p.dtype for p in self.parameters() if p.is_floating_point())
        dtype = next(real, torch.float32)
        inputs = itertools.chain(self.input_scales, itertools.repeat(None))
        outputs = itertools.chain(self.output_scales, itertools.repeat(None))

        def take(tensor: torch.Tensor) -> torch.Tensor:
            if (scale := next(inputs)) is None:
                return tensor
            mean, deviation = _spread(scale, tensor)
            return ((tensor.double() - mean) / deviation).to(dtype)

        def give(tensor: torch.Tensor) -> torch.Tensor:
            if (scale := next(outputs)) is None:
                return tensor
            mean, deviation = _spread(scale, tensor)
            return (tensor.double() * deviation + mean).to(result_type)

        first = args[0] if args else None
        is_wide = isinstance(first, torch.Tensor) and first.dtype == torch.float64
        result_type = torch.float64 if is_wide else dtype
        args, kwargs = tree_map_only(torch.Tensor, take, (args, kwargs))
        return tree_map_only(torch.Tensor, give, self.network(*args, **kwargs))


def _spread(scale: Mapping[str, Any], tensor: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The mean and deviation of each element of a sample, as in src/learn/scaling.cpp."""
    lists = torch.tensor([scale["mean"], scale["std"]], dtype=torch.float64, device=tensor.device)
    channels = lists.shape[1]
    shape = tensor.shape[1:] if tensor.dim() > 1 else tensor.shape
    size = math.prod(shape)
    fits_first = size % channels == 0 if len(shape) < 2 else shape[0] == channels
    fits_last = size % channels == 0 if len(shape) < 2 else shape[-1] == channels
    where = scale["channels"]
    if channels in (1, size) or (where == "first" and fits_first):
        lists = lists.repeat_interleave(size // channels, 1)
    elif fits_last and (where == "last" or (where == "auto" and not fits_first)):
        lists = lists.repeat(1, size // channels)
    else:
        raise ValueError(f"a scale for {channels} channels does not fit {list(tensor.shape)}")
    return lists[0].reshape(shape), lists[1].reshape(shape)
