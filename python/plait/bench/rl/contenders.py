"""One agent in the hands of each caller and peer."""

import ctypes
import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from ctypes import c_char_p, c_int64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

import plait.learn
from plait.bench.learn import native
from plait.bench.learn.native import Array, Library
from plait.bench.rl import networks
from plait.bench.rl.cases import PREDICT, STORE, TRAIN, Case
from plait.bench.rl.settings import Settings

ROWS = 1000  # The calls go round them.
_EPISODE = 200
# As rl_timing.c numbers them.
_KINDS = ("train_step", "predict", "update_replay_buffer", "update_rollout_buffer")


class Steps:
    """Transitions of noise. A third of the actions lie at a bound, as a fresh PPO's do."""

    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self.states = rng.standard_normal((ROWS + 1, Settings.states), np.float32)
        self.actions = rng.standard_normal((ROWS, Settings.actions), np.float32).clip(-1, 1)
        self.rewards = -np.square(self.actions[:, 0] - self.states[:-1, 0])
        self.ends = np.arange(1, ROWS + 1) % _EPISODE == 0


class Contender(ABC):
    def __init__(self) -> None:
        self.steps = Steps()

    @abstractmethod
    def run(self, call: str, count: int) -> int:
        """Makes so many calls, and returns their nanoseconds together."""

    @abstractmethod
    def action(self) -> Array:
        """For the first state."""

    @abstractmethod
    def reset_rollout(self) -> None: ...

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @abstractmethod
    def load(self, folder: Path) -> None: ...


class _InPython(Contender):
    def __init__(self) -> None:
        super().__init__()
        self._rows = itertools.cycle([self._row(i) for i in range(ROWS)])

    @abstractmethod
    def _row(self, i: int) -> tuple[Any, ...]:
        """The arguments for storing a transition, the state first."""

    @abstractmethod
    def _loop(self, call: str, rows: Iterable[tuple[Any, ...]], count: int) -> None: ...

    def run(self, call: str, count: int) -> int:
        rows = itertools.islice(self._rows, count)
        start = time.perf_counter_ns()
        self._loop(call, rows, count)
        return time.perf_counter_ns() - start


class FromPython(_InPython):
    def __init__(self, config: Any) -> None:
        super().__init__()
        self._agent = plait.learn.Agent(config)

    def _row(self, i: int) -> tuple[Any, ...]:
        s = self.steps
        return s.states[i], s.actions[i], float(s.rewards[i]), s.states[i + 1], bool(s.ends[i])

    def _loop(self, call: str, rows: Iterable[tuple[Any, ...]], count: int) -> None:
        agent = self._agent
        if call == STORE:
            for state, action, reward, next_state, ends in rows:
                agent.store(state, action, reward, next_state, ends)
        elif call == PREDICT:
            for row in rows:
                agent.predict(row[0])
        else:
            for _ in range(count):
                agent.train_step()

    def action(self) -> Array:
        return np.asarray(self._agent.predict(self.steps.states[0]))

    def reset_rollout(self) -> None:
        self._agent.reset_rollout()

    def save(self, folder: Path) -> None:
        self._agent.save_checkpoint(folder)

    def load(self, folder: Path) -> None:
        self._agent.load_checkpoint(folder)


class StableBaselines(_InPython):
    """It is called beneath `learn`, whose own bookkeeping is not counted."""

    def __init__(self, case: Case) -> None:
        import gymnasium
        from stable_baselines3.common.logger import Logger

        self._settings = settings = case.settings
        super().__init__()
        env: Any = gymnasium.Env()
        env.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (settings.states,))
        env.action_space = gymnasium.spaces.Box(-1, 1, (settings.actions,))
        self._model = settings.stable_baselines(env, 0, activation_fn=networks.activation(case))
        self._model.set_logger(Logger(None, []))

    def _row(self, i: int) -> tuple[Any, ...]:
        import torch

        s, here = self.steps, slice(i, i + 1)
        rest = (s.actions[here], s.rewards[here], s.ends[here])
        if self._settings.is_on_policy:
            # The value and the likelihood, which it gets from the pass that chose the action.
            return s.states[here], *rest, torch.zeros(1, 1), torch.full((1,), -8.0)
        return s.states[here], s.states[i + 1 : i + 2], *rest, [{}]

    def _loop(self, call: str, rows: Iterable[tuple[Any, ...]], count: int) -> None:
        model, settings = self._model, self._settings
        if call == PREDICT:
            for row in rows:
                model.policy.predict(row[0], deterministic=True)
        elif call == TRAIN and settings.is_on_policy:
            model.n_epochs = count * settings.batch // settings.size
            model.train()
        elif call == TRAIN:
            model.train(count, settings.batch)
        elif settings.is_on_policy:
            for row in itertools.islice(rows, settings.size):
                model.rollout_buffer.add(*row)
            model.rollout_buffer.compute_returns_and_advantage(row[4], row[3])
        else:
            for row in rows:
                model.replay_buffer.add(*row)

    def action(self) -> Array:
        return np.asarray(self._model.predict(self.steps.states[0], deterministic=True)[0])

    def reset_rollout(self) -> None:
        self._model.rollout_buffer.reset()

    def save(self, folder: Path) -> None:
        self._model.save_replay_buffer(folder / "replay.pkl")

    def load(self, folder: Path) -> None:
        self._model.load_replay_buffer(folder / "replay.pkl")


class _Calls(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        *((array, c_void_p) for array in ("states", "actions", "rewards", "ends", "chosen")),
        *((number, c_int64) for number in ("state_size", "action_size", "rows", "next")),
    )


class FromLibrary(Contender):
    """`owner` has the agent, and the timed calls go through `caller`."""

    def __init__(
        self, settings: Settings, config: Path, name: str, caller: Library, owner: Library
    ) -> None:
        super().__init__()
        self._caller, self._owner = caller, owner
        self._family = "rl_on_policy_" if settings.is_on_policy else "rl_off_policy_"
        self._functions = {
            TRAIN: "train_step",
            PREDICT: "predict",
            STORE: "update_rollout_buffer" if settings.is_on_policy else "update_replay_buffer",
        }
        self._chosen = np.zeros(settings.actions, np.float32)
        s = self.steps
        arrays = (a.ctypes.data for a in (s.states, s.actions, s.rewards, s.ends, self._chosen))
        self._calls = _Calls(name.encode(), *arrays, settings.states, settings.actions, ROWS)
        self._call("create_system", config, native.CPU, native.CPU)

    def _call(self, name: str, *arguments: Any) -> None:
        self._owner.call(self._family + name, self._calls.name, *arguments)

    def run(self, call: str, count: int) -> int:
        name, nanoseconds = self._functions[call], c_int64()
        function = self._caller.function(self._family + name)
        result = native.timing_library().time_rl_calls(
            _KINDS.index(name),
            function,
            ctypes.byref(self._calls),
            c_int64(count),
            ctypes.byref(nanoseconds),
        )
        self._owner.check(self._family + name, result)
        return nanoseconds.value

    def action(self) -> Array:
        self._calls.next = 0
        self.run(PREDICT, 1)
        return self._chosen.copy()

    def reset_rollout(self) -> None:
        self._call("reset_rollout_buffer")

    def save(self, folder: Path) -> None:
        self._call("save_checkpoint", folder)

    def load(self, folder: Path) -> None:
        self._call("load_checkpoint", folder)
