"""What the codec is measured on."""

import argparse
import importlib
import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plait.files import convert, sources
from plait.files.archive import LOSSY_DTYPES

PRETRAINED = ("distilbert/distilgpt2", "timm/resnet18.a1_in1k")


@dataclass(frozen=True)
class Data:
    name: str
    values: NDArray[Any]
    bound: float


def gaussian(size: int) -> Data:
    values = np.random.default_rng(0).standard_normal(size // 4, np.float32)
    values *= 0.02
    return Data("Gaussian weights", values, 1e-4)


def gradients(size: int, seed: int = 0) -> NDArray[Any]:
    """Of a transformer in its first step on random tokens."""
    torch = importlib.import_module("torch")
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer
    layers = [layer(512, 8) for _ in range(size // (12 << 20) + 1)]
    model = torch.nn.Sequential(torch.nn.Embedding(999, 512), *layers, torch.nn.Linear(512, 999))
    tokens = torch.randint(999, (seed + 1, 33, 4))[seed]
    torch.nn.functional.cross_entropy(
        model(tokens[:-1]).flatten(0, 1), tokens[1:].flatten()
    ).backward()
    flat = torch.cat([weight.grad.flatten() for weight in model[1:].parameters()])
    return np.array(flat[: size // 4].numpy())


def turbulence(size: int) -> NDArray[Any]:
    """A random 3-D field with Kolmogorov's spectrum, cut off by viscosity. Its deviation is 1."""
    side = max(round((size / 4) ** (1 / 3)), 4)
    spectrum = np.fft.rfftn(np.random.default_rng(0).standard_normal((side,) * 3, np.float32))
    axis = np.fft.fftfreq(side).astype(np.float32) ** 2
    squares = axis[:, None, None] + axis[:, None] + axis[: side // 2 + 1] + 1e-4
    field = np.fft.irfftn(
        spectrum * squares ** (-11 / 12) * np.exp(-30 * squares), (side,) * 3, (0, 1, 2)
    )
    return np.asarray(field / field.std(), np.float32)


def from_file(path: Path, arguments: argparse.Namespace) -> NDArray[Any]:
    """A file's array. Of several, the last `--data-size` bytes of their floats, in a row."""
    with convert.open_input(path) as file:
        source = sources.find_source(file, path, arguments.dtype, arguments.shape)
        floats = [(entry, start) for entry, start in source.starts() if entry.dtype in LOSSY_DTYPES]
        pieces = [piece.ravel() for found in floats for piece in sources.read_pieces(file, *found)]
    if not sum(piece.size for piece in pieces):
        raise ValueError(f"{path} holds no floating-point values to measure on")
    if len(floats) == 1:
        return np.concatenate(pieces).reshape(floats[0][0].shape)
    return np.concatenate(pieces, dtype=np.float32)[-arguments.data_size // 4 :].copy()


def chosen(arguments: argparse.Namespace, left_out: dict[str, str]) -> Iterator[Data]:
    paths = [(path.name, path) for path in arguments.files]
    if arguments.pretrained:
        download = importlib.import_module("huggingface_hub").hf_hub_download
        paths += [(name, Path(download(name, "model.safetensors"))) for name in PRETRAINED]
    for name, path in paths:
        values = from_file(path, arguments)
        yield from (Data(name, values, bound) for bound in arguments.max_errors)
    if paths:
        return
    yield gaussian(arguments.data_size)
    if importlib.util.find_spec("torch"):
        yield Data("Transformer gradients", gradients(arguments.data_size), 1e-5)
    else:
        left_out["Transformer gradients"] = "they need torch"
    field = turbulence(arguments.data_size)
    yield from (Data("Turbulence", field, bound) for bound in (1e-3, 1e-2))
