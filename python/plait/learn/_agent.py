"""Reinforcement learning."""

from typing import Any

from plait import _core
from plait.learn import _glue
from plait.learn._environments import Environments, Episode


class Agent(_core.Agent):
    """DDPG, TD3, SAC or PPO, as a YAML file or a dict of that form describes it.

    With `comm`, creation, `is_ready`, `steps_per_epoch`, `train_step` and `learn` are collective.
    """

    __module__ = "plait.learn"

    def __init__(
        self,
        config: _glue.Config,
        *,
        name: str = "agent",
        comm: _core.Communicator | None = None,
        device: Any = "cpu",
    ) -> None:
        read, cuda_index = _glue.setup(config, device)
        super().__init__(read, name, comm, cuda_index)
        self._environments: Environments | None = None

    def learn(
        self,
        env: Any,
        steps: int,
        *,
        updates: int | None = None,
        random_steps: int = 0,
        seed: int | None = None,
    ) -> list[Episode]:
        """Steps a Gymnasium environment, or a vector of them, and trains on what it sees.

        Off policy, it makes `updates` training steps (1 by default) after each step, and the first
        `random_steps` actions are random. PPO makes `updates` passes (10) over each rollout.
        Another call with the same `env` and no `seed` goes on with the running episodes.

        Returns the episodes that have ended, which also go to the log as `episode_return`.
        """
        on_policy = self.is_on_policy
        if updates is None:
            updates = 10 if on_policy else 1
        if min(steps, updates, random_steps) < 0:
            raise ValueError("steps, updates and random_steps must not be negative")
        if on_policy and random_steps:
            raise ValueError("PPO learns only from its own actions; leave out random_steps")
        if self._environments is None or self._environments.env is not env or seed is not None:
            self._environments = Environments(env, seed, self.is_discrete)
            self.end_episodes()
        environments = self._environments
        episodes: list[Episode] = []
        for step in range(steps):
            states = environments.states
            is_random = step < random_steps
            actions = environments.random_actions() if is_random else self.predict(states, True)
            outcome, ended = environments.step(actions)
            self.store(states, actions, *outcome)
            for episode in ended:
                self.log("episode_return", episode.step, episode.reward)
            episodes += ended
            if self.is_ready():
                for _ in range(updates * self.steps_per_epoch() if on_policy else updates):
                    self.train_step()
                if on_policy:
                    self.reset_rollout()
        return episodes
