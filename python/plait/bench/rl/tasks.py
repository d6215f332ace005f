"""The problems on which returns are compared: small networks, and few steps."""

from dataclasses import dataclass

from plait.bench.rl.settings import Settings

SOLVED = -200  # Pendulum's mean return.
TIMED_TASK = "pendulum-sac"
_STEPS_BETWEEN_LOOKS = 500


@dataclass(frozen=True)
class Task:
    environment: str
    settings: Settings
    steps: int

    def __str__(self) -> str:
        return f"{self.environment}, {self.settings.algorithm.upper()}"

    def stops(self) -> list[int]:
        """The steps after which the policy is evaluated."""
        if self.settings.is_on_policy:
            return [self.steps]
        first = self.settings.random_steps + _STEPS_BETWEEN_LOOKS
        return [*range(first, self.steps, _STEPS_BETWEEN_LOOKS), self.steps]


def _pendulum(algorithm: str, steps: int) -> Task:
    settings = Settings(algorithm, 3, 1, 2, rate=3e-3, gamma=0.98, random_steps=500)
    return Task("Pendulum-v1", settings, steps)


def _rollouts(environment: str, count: int, settings: Settings) -> Task:
    """Plait spends one more step on each, for the value of where it led."""
    return Task(environment, settings, count * (settings.size + 1))


TASKS = {
    "pendulum-ddpg": _pendulum("ddpg", 6000),
    "pendulum-td3": _pendulum("td3", 8000),
    "pendulum-sac": _pendulum("sac", 6000),
    "pendulum-ppo": _rollouts(
        "Pendulum-v1", 24, Settings("ppo", 3, 1, 2, batch=64, rate=1e-3, gamma=0.9, size=2048)
    ),
    "cartpole-ppo": _rollouts(
        "CartPole-v1", 20, Settings("ppo", 4, 2, None, batch=128, rate=1e-3, size=1024)
    ),
}
