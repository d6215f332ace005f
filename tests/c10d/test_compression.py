"""`plait.distributed.compress_gradients`."""

import gc
import re
import sys
import weakref

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import plait.distributed
from c10d.harness import assert_same, run_group
from plait import _hosts
from support.launchers import EXAMPLES
from support.processes import run_program


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.words = nn.Embedding(9, 300, sparse=True)
        self.layers = nn.Sequential(nn.Linear(300, 300), nn.Tanh(), nn.Linear(300, 300))

    def forward(self, words):
        return self.layers(self.words(words)).square().mean()


def summed_gradients(rank, steps, **bound):
    model = DistributedDataParallel(Model())
    if bound:
        plait.distributed.compress_gradients(model, **bound)
    total = 0
    for _ in range(steps):
        model.zero_grad()
        model(torch.tensor([rank, 5])).backward()
        total += torch.cat([weight.grad.to_dense().flatten() for weight in model.parameters()])
    weights = weakref.ref(model.module)
    del model
    gc.collect()
    assert weights() is None
    return total


def test_error_feedback_keeps_the_sum_over_steps_within_the_bound():
    def main(rank):
        exact = summed_gradients(rank, 30)
        bound = exact.abs().max().item() / 30 / 20
        rounded = summed_gradients(rank, 30, max_error=bound)
        # One bound from the last residual, and one from the residual that DDP's rebuild drops.
        assert 0 < (rounded - exact).abs().max() <= 2.01 * bound
        of_first = rounded.clone()
        dist.broadcast(of_first, 0)
        assert_same(rounded, of_first)

    run_group([1, 1], main)


def test_one_host_is_exact_and_bad_arguments_are_refused():
    def main(rank):
        assert_same(summed_gradients(rank, 2, rel_error=0.1), summed_gradients(rank, 2))
        with pytest.raises(TypeError, match="DistributedDataParallel"):
            plait.distributed.compress_gradients(Model())
        with pytest.raises(ValueError, match="rel_error is -1"):
            plait.distributed.compress_gradients(DistributedDataParallel(Model()), -1)
        over_gloo = DistributedDataParallel(Model(), process_group=dist.new_group(backend="gloo"))
        with pytest.raises(ValueError, match="'gloo'"):
            plait.distributed.compress_gradients(over_gloo)

    run_group(2, main)


def test_the_example_learns_as_well_with_compression():
    if reason := _hosts.unavailable():
        pytest.skip(reason)
    command = [sys.executable, EXAMPLES / "compressed_gradients.py", "--epochs=2"]
    output = run_program(command, timeout=180).stdout
    exact, compressed = map(float, re.findall(r"ms +([\d.]+)%", output))
    assert exact > 85 and compressed > exact - 3
