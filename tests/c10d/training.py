"""Training that must match the same model in one process, for any device."""

import copy

import torch
import torch.distributed as dist
from torch import nn


class Network(nn.Module):
    def __init__(self, sparse=False):
        super().__init__()
        torch.manual_seed(dist.get_rank())  # The wrappers must bring the ranks into line.
        self.embedding = nn.Embedding(50, 16, sparse=sparse)
        self.hidden = nn.Linear(16, 301)
        self.extra = nn.Linear(301, 301)
        self.head = nn.Linear(301, 3)

    def forward(self, tokens, use_extra=True):
        features = self.hidden(self.embedding(tokens)).tanh()
        return self.head(self.extra(features) if use_extra else features).square().mean()


def batch(rank, step, device):
    generator = torch.Generator().manual_seed(100 * step + rank)
    return torch.randint(50, (8,), generator=generator).to(device)


def train_and_compare(wrapped, reference, *, use_extra=lambda rank: True, tolerance=1e-5):
    """Trains `wrapped` on this rank's batches and `reference` on those of all ranks."""
    device = reference.head.weight.device
    rank, size = dist.get_rank(), dist.get_world_size()
    optimizers = [torch.optim.SGD(model.parameters(), lr=0.1) for model in (wrapped, reference)]
    for step in range(4):
        wrapped(batch(rank, step, device), use_extra(rank)).backward()
        for other in range(size):
            (reference(batch(other, step, device), use_extra(other)) / size).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    for mine, expected in zip(wrapped.parameters(), reference.parameters(), strict=True):
        whole = mine.full_tensor() if hasattr(mine, "full_tensor") else mine
        torch.testing.assert_close(whole, expected, atol=tolerance, rtol=0)


def ddp_and_reference(device="cpu", sparse=False, **options):
    model = nn.parallel.DistributedDataParallel(
        Network(sparse).to(device), bucket_cap_mb=0.1, **options
    )
    return model, copy.deepcopy(model.module)


def network_and_reference(device="cpu"):
    model = Network().to(device)
    for parameter in model.parameters():
        dist.broadcast(parameter.detach(), 0)
    return model, copy.deepcopy(model)
