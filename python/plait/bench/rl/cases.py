"""The agents that are timed, and their targets."""

import itertools
from dataclasses import dataclass

from plait.bench.rl.settings import Settings

TRAIN, PREDICT, STORE = "training step", "predict", "store"
FIRST_STEP = "first step"  # Of a rollout, in which Plait also scores it.
PEAK = "products at the peak"
PEERS = ("SB3", "TorchFort")

BUILT_IN, SCRIPT, NORMALISED = "", "TorchScript", "TorchScript with LayerNorm"
ALGORITHMS = ("ddpg", "td3", "sac", "ppo")
ROLLOUT = 1024

# The faster peer's time over Plait's.
LEAST_FOR_PREDICT = 5
LEAST_FOR_STORE = 10
LEAST_FOR_SOLVING = 3

RAW_BYTES = 4 * (2 * Settings.states + Settings.actions + 2)
MOST_BYTES = 1.1  # Times the raw ones.
MOST_FOR_REPLAY = 1.3  # Times a plain step.
LEAST_MEGABYTES_PER_SECOND = 300


@dataclass(frozen=True)
class Case:
    group: str  # The cases of a group share a verdict.
    least: float | None  # For a training step.
    settings: Settings
    form: str = BUILT_IN

    def __str__(self) -> str:
        widths = ",".join(map(str, self.settings.hidden))
        return f"{self.settings.algorithm.upper()} [{widths}] {self.form}".rstrip()

    def operations(self) -> float:
        """Those of a training step's matrix products, zeros included."""
        s = self.settings

        def passes(inputs: int, outputs: int) -> tuple[int, int]:
            """One through a network, and one that trains it."""
            sizes = (inputs, *s.hidden, outputs)
            layers = [2 * s.batch * a * b for a, b in itertools.pairwise(sizes)]
            return sum(layers), 3 * sum(layers) - layers[0]

        policy, policy_training = passes(s.states, s.actions * (2 if s.algorithm == "sac" else 1))
        if s.is_on_policy:
            return policy_training + passes(s.states, 1)[1]
        critic, critic_training = passes(s.states + s.actions, 1)
        critics, judges = {"ddpg": (1, 1), "td3": (2, 1), "sac": (2, 2)}[s.algorithm]
        policy_step = policy_training + 2 * judges * critic
        return policy + critics * (critic + critic_training) + policy_step / s.policy_lag

    @property
    def calls(self) -> tuple[str, ...]:
        """What is stored does not depend on the network, unless PPO scores it."""
        if self.form != BUILT_IN or self.least is None:
            return (TRAIN,)
        return (TRAIN, PREDICT, STORE)


def _settings(algorithm: str, *hidden: int) -> Settings:
    size = ROLLOUT if algorithm == "ppo" else Settings.size
    return Settings(algorithm, hidden=hidden, size=size)


_KINDS = {
    "64": ("layers 64 wide", 10, (64, 64), BUILT_IN),
    "256": ("layers 256 wide", 3.5, (256, 256), BUILT_IN),
    "script": (SCRIPT, 2, (64, 64), SCRIPT),
    "layernorm": (NORMALISED, 2, (64, 64), NORMALISED),
}
CASES = {
    f"{algorithm}-{name}": Case(group, least, _settings(algorithm, *hidden), form)
    for name, (group, least, hidden, form) in _KINDS.items()
    for algorithm in ALGORITHMS
} | {
    "td3-400": Case("other shapes", None, _settings("td3", 400, 300)),
    "sac-deep": Case("other shapes", None, _settings("sac", 100, 50, 25)),
    "ppo-narrow": Case("other shapes", None, _settings("ppo", 24)),
}
