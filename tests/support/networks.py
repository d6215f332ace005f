"""A zoo of small PyTorch networks, and ways to give them to Plait."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.export import Dim
from torch.jit._script import script  # torch 2.16 has no public name for it.

from plait.learn import Model

KINDS = ("torchscript", "pt2")
RATE = 0.05


def save(module, kind, file, inputs=(), dynamic=None, **options):
    """By default every input's first extent may vary."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TorchScript is deprecated, and nn.LSTM upsets the export.
        if kind == "torchscript":
            script(module).save(file, **options)
        else:
            shapes = [{0: Dim.DYNAMIC} for _ in inputs] if dynamic is None else dynamic
            program = torch.export.export(module, tuple(inputs), dynamic_shapes=shapes or None)
            torch.export.save(program, file, **options)
    return file


def settings(file, loss=None, **sections):
    """The file's content decides its kind, whatever the type says."""
    sgd = {"learning_rate": RATE, "momentum": 0.5, "weight_decay": 0.01}
    return {
        "model": {"type": "pt2", "parameters": {"filename": file}},
        "loss": {"type": "pt2", "parameters": {"filename": loss}} if loss else {"type": "mse"},
        "optimizer": {"type": "sgd", "parameters": sgd},
    } | sections


def open_model(file, loss=None, **sections):
    return Model(settings(file, loss, **sections))


def optimizer_for(module):
    return torch.optim.SGD(module.parameters(), RATE, momentum=0.5, weight_decay=0.01)


def step(module, optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def assert_close(actual, expected, tolerance=2e-5):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance)


def assert_state(model, module, tolerance=2e-5):
    state = module.state_dict()
    weights = model.weights()
    assert weights.keys() == dict([*module.named_parameters(), *module.named_buffers()]).keys()
    for name, values in weights.items():
        expected = torch.view_as_real(state[name]) if state[name].is_complex() else state[name]
        np.testing.assert_allclose(values, expected, tolerance, tolerance, err_msg=name)


def assert_equal_weights(first, second):
    np.testing.assert_equal(first, second)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(4)
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)

    def forward(self, x):
        h = self.norm(x)
        return x + self.attention(h, h, h, need_weights=False)[0]


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(7, 3)
        self.lstm = nn.LSTM(3, 4, batch_first=True)

    def forward(self, tokens):
        return self.lstm(self.embedding(tokens))[0][:, -1]


class Messages(nn.Module):
    def __init__(self):
        super().__init__()
        self.edge = nn.Sequential(nn.Linear(7, 3), nn.SiLU(), nn.LayerNorm(3))
        self.node = nn.Linear(6, 2)

    def forward(self, nodes, edges, ends):
        senders, receivers = ends[:, 0], ends[:, 1]
        messages = self.edge(torch.cat([nodes[senders], nodes[receivers], edges], 1))
        index = receivers.unsqueeze(1).expand(-1, 3)
        gathered = torch.zeros_like(nodes).scatter_add_(0, index, messages)
        return self.node(torch.cat([nodes, gathered / nodes.shape[0] ** 0.5], 1))


class Irregular(nn.Module):
    """It has tied, frozen, unreached and complex parameters, and writes to its input."""

    def __init__(self):
        super().__init__()
        self.first, self.second, self.unreached = (nn.Linear(4, 4) for _ in range(3))
        self.second.weight = self.first.weight
        self.first.bias.requires_grad_(False)
        self.modes = nn.Parameter(torch.randn(3, dtype=torch.complex64))
        self.register_buffer("mean", torch.zeros(4))
        self.shift = torch.arange(4.0)

    def forward(self, x):
        x.mul_(0.5)
        with torch.no_grad():
            scale = self.first(x).abs().mean()
        h = self.second(self.first(x).clamp(max=float("inf")) * self.mean.cos()) * scale
        if self.training:
            self.mean = 0.9 * self.mean + 0.1 * h.detach().mean(0)
        return torch.fft.irfft(torch.fft.rfft(h) * self.modes) + self.shift


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(5, 20), nn.ReLU(inplace=True), nn.Linear(20, 1))

    def forward(self, state, action):
        return self.layers(torch.cat([state, action], dim=1))


@dataclass
class Case:
    make: object
    inputs: object  # From a number of samples.


def _normal(*shapes):
    return lambda rows: [torch.randn(rows, *shape) for shape in shapes]


def _graph(rows):
    return [torch.randn(rows, 3), torch.randn(2 * rows, 1), torch.randint(rows, (2 * rows, 2))]


def mlp(*middle):
    return nn.Sequential(nn.Linear(4, 9), *middle, nn.Linear(9, 2))


ZOO = {
    "mlp": Case(lambda: mlp(nn.GELU(), nn.Linear(9, 9), nn.Tanh()), _normal([3, 4])),
    "unusual_mlp": Case(lambda: mlp(nn.LeakyReLU(0.3)), _normal([4])),
    "critic": Case(Critic, _normal([3], [2])),
    "convolution": Case(
        lambda: nn.Sequential(
            nn.Conv2d(2, 3, 3, padding=1, padding_mode="circular"),
            nn.BatchNorm2d(3),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
            nn.BatchNorm2d(3, track_running_stats=False),
        ),
        _normal([2, 4, 4]),
    ),
    "attention": Case(Attention, _normal([3, 4])),
    "recurrent": Case(Recurrent, lambda rows: [torch.randint(7, (rows, 3))]),
    "graph": Case(Messages, _graph),
    "irregular": Case(Irregular, _normal([4])),
}
