"""Gymnasium's environments and vectors of them behind one interface. Gymnasium is not imported."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Episode(NamedTuple):
    step: int
    """The steps of all environments together when it ended."""
    reward: float
    """The sum of its rewards."""
    length: int


class Outcome(NamedTuple):
    rewards: NDArray[Any]
    next_states: NDArray[Any]
    terminated: NDArray[Any]
    truncated: NDArray[Any]


def _check_actions(space: Any, is_discrete: bool) -> None:
    """A cast would hide a mismatch, and the agent would learn of actions that it never took."""
    kind = getattr(space.dtype, "kind", "")
    if is_discrete and not (kind in ("i", "u") and space.shape == ()):
        raise ValueError(f"categorical_ac needs a Discrete space of actions, and not {space}")
    if not is_discrete and kind != "f":
        raise ValueError(
            f"this agent needs a Box of real actions, and not {space}; "
            "for a Discrete space use PPO with categorical_ac"
        )


class Environments:
    """Every array has a row for each environment, and one that ends is reset at once."""

    def __init__(self, env: Any, seed: int | None, is_discrete: bool) -> None:
        self.env = env
        self._is_vector = hasattr(env, "single_action_space")
        self._action_space = env.action_space
        _check_actions(
            env.single_action_space if self._is_vector else env.action_space, is_discrete
        )
        self._first_action = getattr(env.action_space, "start", 0)
        if seed is not None:
            self._action_space.seed(seed)
        self.states = self._states(env.reset(seed=seed)[0])
        self._steps = 0
        self._rewards = np.zeros(len(self.states))
        self._starts = [0] * len(self.states)

    def random_actions(self) -> NDArray[Any]:
        return self._rows(self._action_space.sample())

    def step(self, actions: NDArray[Any]) -> tuple[Outcome, list[Episode]]:
        # A copy, because an environment may change its action in place.
        shaped = actions.astype(self._action_space.dtype).reshape(self._action_space.shape)
        shaped += self._first_action
        states, rewards, terminated, truncated, info = self.env.step(shaped[()])
        outcome = Outcome(
            self._rows(rewards), self._states(states), self._rows(terminated), self._rows(truncated)
        )
        self.states = outcome.next_states
        self._steps += 1
        self._rewards += outcome.rewards.ravel()
        if not self._is_vector and not (terminated or truncated):
            return outcome, []
        ended = np.logical_or(outcome.terminated, outcome.truncated)
        episodes = [self._close(index) for index in np.flatnonzero(ended).tolist()]
        if not self._is_vector:
            self.states = self._states(self.env.reset()[0])
        elif "final_obs" in info:  # The vector has reset them by itself.
            self.states = self.states.copy()
            outcome.next_states[ended] = self._states(np.stack(info["final_obs"][ended]))
        elif episodes:
            self.states = self._reset(ended, outcome.next_states)
        return outcome, episodes

    def _reset(self, ended: NDArray[Any], states: NDArray[Any]) -> NDArray[Any]:
        if not hasattr(self.env.unwrapped, "env_fns"):
            raise ValueError(
                "this vector cannot reset single environments; make it with "
                "vectorization_mode='sync' or 'async'"
            )
        fresh = states.copy()
        fresh[ended] = self._states(self.env.reset(options={"reset_mask": ended})[0])[ended]
        return fresh

    def _rows(self, values: Any) -> NDArray[Any]:
        """A copy, because an environment may reuse its arrays."""
        return np.array(values) if self._is_vector else np.array(values)[None]

    def _states(self, values: Any) -> NDArray[Any]:
        if isinstance(values, (dict, tuple)):
            raise ValueError(
                "a state must be one array; wrap the environment in FlattenObservation"
            )
        rows = self._rows(values)
        return rows[:, None] if rows.ndim == 1 else rows

    def _close(self, index: int) -> Episode:
        length = self._steps - self._starts[index]
        episode = Episode(self._steps * len(self._starts), float(self._rewards[index]), length)
        self._rewards[index], self._starts[index] = 0, self._steps
        return episode
