"""One problem in the hands of each caller and peer."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

import plait.learn
from plait.bench.learn import native
from plait.bench.learn.cases import BUILT_IN, SCRIPT
from plait.bench.learn.native import Array, Library
from plait.bench.learn.networks import LEARNING_RATE, Problem
from plait.bench.learn.race import Timer, python_timer
from plait.bench.learn.workers import Worker

Files = tuple[Path, Path | None]


@dataclass(frozen=True)
class Contender:
    timers: Mapping[str, Timer]  # For each of CALLS.
    results: Callable[[], tuple[Array, float]]  # The last output, and the last loss.


def _arrays(problem: Problem) -> tuple[list[Array], Array, Array]:
    """Inputs, label and output, for one contender alone."""
    label = problem.label.numpy().copy()
    return [x.numpy().copy() for x in problem.inputs], label, np.zeros_like(label)


def _refill(array: Array) -> Callable[[], None]:
    fresh = array.copy()
    return lambda: np.copyto(array, fresh)


def from_pytorch(problem: Problem) -> Contender:
    module = copy.deepcopy(problem.module)
    optimizer = torch.optim.Adam(module.parameters(), LEARNING_RATE, fused=True)
    inputs, label = [x.clone() for x in problem.inputs], problem.label
    output, loss = label, 0.0

    def train() -> None:
        nonlocal loss
        optimizer.zero_grad()
        error = torch.nn.functional.mse_loss(module(*inputs), label)
        error.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        loss = error.item()

    def infer() -> None:
        nonlocal output
        output = module(*inputs)

    refill = _refill(inputs[0].numpy())
    timers = {
        "training": python_timer(train, refill),
        "inference": torch.inference_mode()(python_timer(infer, refill)),
    }
    return Contender(timers, lambda: (output.numpy(), loss))


def from_python(problem: Problem, files: Files) -> Contender:
    model = plait.learn.Model(files[0])
    if files[1]:
        model.load_model(files[1])
    inputs, label, output = _arrays(problem)
    given = inputs if len(inputs) > 1 else inputs[0]
    loss = 0.0

    def train() -> None:
        nonlocal loss
        loss = model.train(given, label)

    timers = {
        "training": python_timer(train, _refill(inputs[0])),
        "inference": python_timer(lambda: model.infer(given, output), _refill(inputs[0])),
    }
    return Contender(timers, lambda: (output, loss))


def from_library(problem: Problem, caller: Library, owner: Library, name: str) -> Contender:
    """For a model that exists."""
    inputs, label, output = _arrays(problem)
    loss = np.zeros((), label.dtype)
    timers = {
        "training": native.c_timer(caller, owner, name, inputs, label, loss),
        "inference": native.c_timer(caller, owner, name, inputs, output),
    }
    return Contender(timers, lambda: (output, float(loss)))


def _created(
    problem: Problem, files: Files, caller: Library, owner: Library, name: str
) -> Contender:
    owner.call("create_model", name, files[0], native.CPU)
    if files[1]:
        owner.call("load_model", name, files[1])
    return from_library(problem, caller, owner, name)


def callers(problem: Problem, worker: Worker) -> dict[str, Contender]:
    files = problem.files(problem.case.form)
    library = native.plait_library()
    found = {"C": _created(problem, files, library, library, "c")}
    if fortran := native.fortran_library(worker.left_out):
        found["Fortran"] = _created(problem, files, fortran, library, "fortran")
    return found | {"Python": from_python(problem, files)}


def peers(problem: Problem, worker: Worker) -> dict[str, Contender]:
    found = {"PyTorch": from_pytorch(problem)}
    if worker.job["torchfort"]:
        library = Library(worker.job["torchfort"], "torchfort")
        # It opens no exported file, and its built-in networks abort on float64.
        is_built_in = (problem.case.form, problem.case.dtype) == (BUILT_IN, "float32")
        files = problem.files(BUILT_IN if is_built_in else SCRIPT)
        found["TorchFort"] = _created(problem, files, library, library, "peer")
    return found


def check(contenders: Mapping[str, Contender]) -> None:
    """All must give PyTorch's first output, and its losses over three steps."""

    def trace(contender: Contender) -> tuple[Array, list[float]]:
        contender.timers["inference"](1)
        output, losses = contender.results()[0].copy(), []
        for _ in range(3):
            contender.timers["training"](1)
            losses.append(contender.results()[1])
        return output, losses

    traces = {name: trace(contender) for name, contender in contenders.items()}
    right_output, right_losses = traces.pop("PyTorch")
    for name, (output, losses) in traces.items():
        if not np.allclose(output, right_output, rtol=1e-4, atol=1e-4):
            raise RuntimeError(f"{name}'s output is off by {np.abs(output - right_output).max()}")
        # TorchFort trains a second bias, so only its first loss can agree.
        steps = 1 if name == "TorchFort" else 3
        if not np.allclose(losses[:steps], right_losses[:steps], rtol=1e-3):
            raise RuntimeError(f"{name}'s losses are {losses}, but PyTorch's are {right_losses}")
