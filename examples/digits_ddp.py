"""Trains a classifier of handwritten digits with PyTorch DDP, over Gloo and then over Plait.

Both runs start from the same weights and see the same batches. They differ in one word: the
backend's name in `init_process_group`.
"""

import argparse
import os
import statistics
import tempfile
import time
from dataclasses import dataclass

import torch
import torch.distributed as dist
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn
from torch.multiprocessing.spawn import start_processes

BACKENDS = ("gloo", "plait")
BATCH = 16  # Images for each process and step.
WIDTH = 1024


@dataclass
class Digits:
    images: torch.Tensor
    labels: torch.Tensor


@dataclass
class Result:
    step_seconds: float
    accuracy: float


def load() -> tuple[Digits, Digits]:
    """The 8 x 8 images that come with scikit-learn: four fifths to train on, the rest held out."""
    images, labels = load_digits(return_X_y=True)
    parts = train_test_split(images / 16, labels, test_size=0.2, stratify=labels, random_state=0)
    train_images, test_images, train_labels, test_labels = map(torch.from_numpy, parts)
    return Digits(train_images.float(), train_labels), Digits(test_images.float(), test_labels)


def make_model() -> nn.Module:
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Linear(64, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 10)
    )


def say(text: str) -> None:
    if dist.get_rank() == 0:
        print(text, flush=True)


def train(
    model: nn.parallel.DistributedDataParallel, training: Digits, held_out: Digits, epochs: int
) -> Result:
    rank, size = dist.get_rank(), dist.get_world_size()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    steps = len(training.labels) // (size * BATCH)
    timed: list[float] = []
    for epoch in range(1, epochs + 1):
        order = torch.randperm(len(training.labels), generator=torch.Generator().manual_seed(epoch))
        seconds, losses = [], []
        for batch in order[: steps * size * BATCH].view(steps, size, BATCH)[:, rank]:
            images, labels = training.images[batch], training.labels[batch]
            start = time.perf_counter()
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
            seconds.append(time.perf_counter() - start)
            losses.append(loss.item())
        schedule.step()
        if epoch > 1:  # The first epoch warms up caches and lets DDP settle its buckets.
            timed += seconds
        with torch.no_grad():
            guesses = model.module(held_out.images).argmax(1)
        accuracy = guesses.eq(held_out.labels).float().mean().item()
        say(
            f"  epoch {epoch:2}/{epochs}   loss {statistics.mean(losses):.4f}   "
            f"held-out accuracy {accuracy:6.1%}   {statistics.median(seconds) * 1e3:6.2f} ms a step"
        )
    return Result(statistics.median(timed), accuracy)


def report(results: dict[str, Result]) -> None:
    print(f"\n{'backend':<8} {'step time':>10} {'held-out accuracy':>19}")
    for backend, result in results.items():
        print(f"{backend:<8} {result.step_seconds * 1e3:7.2f} ms {result.accuracy:19.1%}")
    ratio = results["gloo"].step_seconds / results["plait"].step_seconds
    print(f"\nA step over Gloo takes {ratio:.2f} times as long as one over Plait.")
    print("Step time: forward, backward, exchange and update; rank 0's median after epoch 1.")


def worker(rank: int, size: int, epochs: int, folder: str, data: tuple[Digits, Digits]) -> None:
    results = {}
    for backend in BACKENDS:
        if rank == 0:
            print(f'\ninit_process_group("{backend}")', flush=True)
        dist.init_process_group(backend, f"file://{folder}/{backend}", rank=rank, world_size=size)
        results[backend] = train(nn.parallel.DistributedDataParallel(make_model()), *data, epochs)
        dist.destroy_process_group()
    if rank == 0:
        report(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=10, help="at least 2 (default: 10)")
    parser.add_argument("--processes", type=int, default=2, help="1 to 64 (default: 2)")
    options = parser.parse_args()
    if options.epochs < 2 or not 1 <= options.processes <= 64:
        parser.error("expected at least 2 epochs, and 1 to 64 processes")

    torch.set_num_threads(1)
    training, held_out = load()
    gradient_bytes = sum(parameter.nbytes for parameter in make_model().parameters())
    print(
        f"Handwritten digits: {len(training.labels)} images to train on, {len(held_out.labels)} "
        f"held out.\n{options.processes} processes of one thread exchange "
        f"{gradient_bytes / 2**20:.1f} MiB of gradients after every {BATCH} images each.",
        flush=True,
    )
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")  # All ranks are on this machine.
    with tempfile.TemporaryDirectory() as folder:
        arguments = (options.processes, options.epochs, folder, (training, held_out))
        start_processes(worker, arguments, options.processes, start_method="fork")


if __name__ == "__main__":
    main()
