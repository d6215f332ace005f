"""A case's networks as TorchScript files, with the layers that Stable-Baselines3 gets."""

import itertools
import json
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.jit._script import script  # torch 2.16 no longer has it under torch.jit.

from plait.bench.rl.cases import BUILT_IN, NORMALISED, Case
from plait.bench.rl.settings import section


def activation(case: Case) -> Callable[[], nn.Module]:
    plain = nn.Tanh if case.settings.is_on_policy else nn.ReLU
    if case.form != NORMALISED:
        return plain
    return lambda: nn.Sequential(nn.LayerNorm(case.settings.hidden[0]), plain())


def _trunk(case: Case, inputs: int) -> list[nn.Module]:
    sizes = itertools.pairwise((inputs, *case.settings.hidden))
    return [layer for a, b in sizes for layer in (nn.Linear(a, b), activation(case)())]


def _mlp(case: Case, inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(*_trunk(case, inputs), nn.Linear(case.settings.hidden[-1], outputs))


class _Critic(nn.Module):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self.layers = _mlp(case, case.settings.states + case.settings.actions, 1)

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        value: Tensor = self.layers(torch.cat([state, action], 1))
        return value


class _SacPolicy(nn.Module):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self.trunk = nn.Sequential(*_trunk(case, case.settings.states))
        self.mean = nn.Linear(case.settings.hidden[-1], case.settings.actions)
        self.log_sigma = nn.Linear(case.settings.hidden[-1], case.settings.actions)

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk(state)
        return self.mean(features), self.log_sigma(features)


class _ActorCritic(nn.Module):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self.actor = _mlp(case, case.settings.states, case.settings.actions)
        self.log_sigma = nn.Parameter(torch.zeros(case.settings.actions))
        self.value = _mlp(case, case.settings.states, 1)

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mean = self.actor(state)
        return mean, self.log_sigma.expand_as(mean), self.value(state)


def _modules(case: Case) -> dict[str, nn.Module]:
    settings = case.settings
    if settings.is_on_policy:
        return {"actor_critic_model": _ActorCritic(case)}
    if settings.algorithm == "sac":
        return {"policy_model": _SacPolicy(case), "critic_model": _Critic(case)}
    policy = _mlp(case, settings.states, settings.actions).append(nn.Tanh())
    return {"policy_model": policy, "critic_model": _Critic(case)}


def write_config(case: Case, folder: Path) -> Path:
    sections = case.settings.config()
    if case.form != BUILT_IN:
        for name, module in _modules(case).items():
            script(module).save(folder / f"{name}.pt")  # type: ignore[no-untyped-call]
            sections[name] = section("torchscript", filename=str(folder / f"{name}.pt"))
    file = folder / "agent.yaml"
    file.write_text(json.dumps(sections))
    return file
