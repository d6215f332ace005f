"""Times a training step under DDP over Gloo and over Plait, and with no communication."""

import copy
from collections.abc import Iterable

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from plait.bench.cases import DDP_WITH_VIEWS, Case
from plait.bench.ranks import Rank
from plait.bench.ranks.groups import VERSION, process_groups
from plait.bench.ranks.timing import Entrant, Timer

_LAYERS = 8
_BATCH = 16
_WARM_UP_STEPS = 3  # DDP rebuilds its buckets during the second step.
_ROUNDS = 11


def make_model(gradient_bytes: int) -> nn.Module:
    width = max(1, round((gradient_bytes / 4 / _LAYERS) ** 0.5))
    torch.manual_seed(0)
    layers = [nn.Sequential(nn.Linear(width, width), nn.Tanh()) for _ in range(_LAYERS)]
    return nn.Sequential(*layers)


def make_batch(model: nn.Module, ranks: Iterable[int]) -> torch.Tensor:
    shape = (_BATCH, len(next(model.parameters())))
    generators = (torch.Generator().manual_seed(rank) for rank in ranks)
    return torch.cat([torch.randn(shape, generator=generator) for generator in generators])


def gradients(model: nn.Module) -> list[torch.Tensor]:
    return [weight.grad for weight in model.parameters() if weight.grad is not None]


def backward(model: nn.Module, batch: torch.Tensor) -> None:
    model(batch).square().mean().backward()


def trainer(model: nn.Module, batch: torch.Tensor, expected: list[torch.Tensor]) -> Entrant:
    # A rate of 0 costs the same as any other, and every step then has the same right answer.
    optimizer = torch.optim.SGD(model.parameters(), lr=0)

    def step() -> None:
        optimizer.zero_grad()
        backward(model, batch)
        optimizer.step()

    def correct(_salt: int) -> bool:
        pairs = zip(gradients(model), expected, strict=True)
        return all(torch.dist(got, wanted) <= 1e-3 * torch.norm(wanted) for got, wanted in pairs)

    for _ in range(_WARM_UP_STEPS):
        step()
    return Entrant(lambda _salt: None, step, correct)


def time_step(
    rank: Rank, case: Case, timer: Timer, groups: dict[str, torch.distributed.ProcessGroup]
) -> None:
    model = make_model(case.bytes)

    def gradients_over(ranks: Iterable[int]) -> list[torch.Tensor]:
        reference = copy.deepcopy(model)
        backward(reference, make_batch(model, ranks))
        return gradients(reference)

    batch = make_batch(model, [rank.number])
    average = gradients_over(range(rank.size))
    entrants = {}
    for name, group in groups.items():
        wrapped = DistributedDataParallel(
            copy.deepcopy(model),
            process_group=group,
            gradient_as_bucket_view=case.collective == DDP_WITH_VIEWS,
        )
        entrants[name] = trainer(wrapped, batch, average)
    entrants["alone"] = trainer(model, batch, gradients_over([rank.number]))
    timer.time_case(case, entrants, _ROUNDS)


def main() -> None:
    rank = Rank.start()
    with process_groups(rank) as groups:
        timer = Timer(rank)
        for case in rank.job.cases:
            time_step(rank, case, timer, groups)
        timer.save(VERSION)


if __name__ == "__main__":
    main()
