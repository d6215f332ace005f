"""`plait.learn.load` on built-in networks and scaling. test_networks.py covers the other kinds."""

import sys

import pytest
import torch
from torch import nn

import plait.learn
from plait.learn import Model
from support.networks import assert_close, open_model, save
from support.processes import run_program

BUILT_IN = [
    ("mlp", {"layer_sizes": [6, 7, 2], "dropout": 0.5, "activation": "gelu"}, [(4, 2, 3)]),
    ("mlp", {"layer_sizes": [6, 2], "output_activation": "sigmoid", "dtype": "float64"}, [(6,)]),
    ("mlp", {"layer_sizes": [1, 3, 2], "activation": "softplus"}, [(5,)]),
    ("mlp", {"layer_sizes": [3, 5, 2], "flatten_non_batch_dims": False}, [(4, 2, 3)]),
    ("criticmlp", {"layer_sizes": [7, 5, 1], "activation": "elu"}, [(4, 2, 3), (4,)]),
    ("sacmlp", {"layer_sizes": [3, 5, 2], "state_dependent_sigma": False}, [(4, 3)]),
    (
        "actorcriticmlp",
        {"encoder_layer_sizes": [3, 5], "actor_layer_sizes": [4, 2], "value_layer_sizes": [4, 1]},
        [(4, 3)],
    ),
]


def reloaded(model, folder):
    model.save_model(folder / "saved")
    return plait.learn.load(folder / "saved").requires_grad_(False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "parameters", "shapes"), BUILT_IN)
def test_built_in_networks(kind, parameters, shapes, tmp_path):
    model = Model({"model": {"type": kind, "parameters": parameters}})
    module = reloaded(model, tmp_path)
    inputs = [torch.randn(shape).to(next(module.parameters()).dtype) for shape in shapes]
    assert_close(module(*inputs), model.infer(inputs))
    assert module.state_dict().keys() == model.weights().keys()


@pytest.mark.parametrize(
    ("shape", "count", "channels"),
    [
        ((4, 3), 1, "auto"),
        ((4, 2, 3), 6, "auto"),
        ((4, 2, 3), 3, "auto"),
        ((4, 3, 2, 3), 3, "first"),
        ((4, 3, 2, 3), 3, "last"),
    ],
)
def test_scaling(shape, count, channels, tmp_path):
    scale = {
        "mean": 1e3 + torch.arange(count),
        "std": 2 + torch.arange(count),
        "channels": channels,
    }
    file = save(nn.Linear(3, 3), "torchscript", tmp_path / "network")
    model = open_model(file, scaling={"input": scale, "output": scale})
    x = torch.randn(shape, dtype=torch.float64) + 1e3
    assert_close(reloaded(model, tmp_path)(x) - 1e3, model.infer(x) - 1e3)


def test_torchforts_weights_with_their_second_bias(tmp_path):
    """TorchFort's save_model writes a TorchScript module that has parameters and no method."""
    holder = nn.Module()
    holder.fc0, holder.fc1 = nn.Linear(3, 5), nn.Linear(5, 2)
    holder.b0 = nn.Parameter(torch.randn(5))
    for part in (holder.fc0, holder.fc1):
        part.__class__ = nn.Module
    save(holder, "torchscript", tmp_path / "weights")

    model = Model({"model": {"type": "mlp", "parameters": {"layer_sizes": [3, 5, 2]}}})
    model.load_model(tmp_path / "weights")
    x = torch.randn(4, 3)
    hidden = (x @ holder.fc0.weight.T + holder.fc0.bias + holder.b0).relu()
    assert_close(model.infer(x), (hidden @ holder.fc1.weight.T + holder.fc1.bias).detach())
    for read in (plait.learn.load, open_model):
        with pytest.raises(ValueError, match="load_model"):
            read(tmp_path / "weights")


def test_importing_leaves_torch_alone():
    run_program(
        [sys.executable, "-c", "import sys, plait.learn; assert 'torch' not in sys.modules"]
    )
