"""Configurations of built-in models, and the same models in plain PyTorch."""

import numpy as np
import torch

ACTIVATIONS = {
    "identity": torch.nn.Identity,
    "relu": torch.nn.ReLU,
    "leaky_relu": torch.nn.LeakyReLU,
    "elu": torch.nn.ELU,
    "gelu": torch.nn.GELU,
    "silu": torch.nn.SiLU,
    "tanh": torch.nn.Tanh,
    "sigmoid": torch.nn.Sigmoid,
    "softplus": torch.nn.Softplus,
}


def section(kind, **parameters):
    return {"type": kind, "parameters": parameters}


def config(sizes=(5, 17, 9, 3), *, mlp=None, window=1, clip=0, **sections):
    made = {
        "model": section("mlp", layer_sizes=list(sizes), **(mlp or {})),
        "loss": section("mse"),
        "optimizer": section("adam", learning_rate=0.01),
    } | sections
    general = {"grad_accumulation_steps": window, "max_grad_norm": clip}
    made["optimizer"] = made["optimizer"] | {"general": general}
    return made


def twin(model, activation="relu", last="identity"):
    """A module with a copy of a built-in `mlp`'s weights, under the same names."""
    weights = {name: torch.from_numpy(values) for name, values in model.weights().items()}
    module = torch.nn.Sequential()
    count = len(weights) // 2
    for i in range(count):
        weight = weights[f"fc{i}.weight"]
        module.add_module(f"fc{i}", torch.nn.Linear(*weight.T.shape, dtype=weight.dtype))
        module.add_module(f"f{i}", ACTIVATIONS[activation if i + 1 < count else last]())
    module.load_state_dict(weights)
    return module


def batches(count, rows=8, inputs=5, outputs=3, dtype=np.float32, seed=0):
    rng = np.random.default_rng(seed)
    return [
        tuple(rng.normal(size=(rows, width)).astype(dtype) for width in (inputs, outputs))
        for _ in range(count)
    ]


def assert_same_weights(first, second, tolerance=0):
    """Takes models, modules or dicts."""
    first, second = (_weights(side) for side in (first, second))
    assert first.keys() == second.keys()
    for name, values in first.items():
        np.testing.assert_allclose(values, second[name], tolerance, tolerance, err_msg=name)


def _weights(side):
    if isinstance(side, torch.nn.Module):
        return {name: values.numpy() for name, values in side.state_dict().items()}
    return side if isinstance(side, dict) else side.weights()
