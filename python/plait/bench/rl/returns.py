"""Trains on Gymnasium's tasks, with Plait and with Stable-Baselines3."""

import importlib.metadata
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import plait.learn
from plait.bench.rl.tasks import Task

Policy = Callable[[Any], Any]
# Takes so many more steps, and returns the policy without exploration.
Learner = Callable[[int], Policy]
# For each evaluation: the steps, the seconds of learning so far, and the return.
Curve = list[tuple[int, float, float]]

_EPISODES = 20
_EVALUATION_SEED = 1000


def with_plait(task: Task, seed: int) -> Learner:
    plait.learn.set_seed(seed)
    agent, env = plait.learn.Agent(task.settings.config()), gymnasium.make(task.environment)
    updates = task.settings.epochs if agent.is_on_policy else 1
    first: dict[str, int] = {"seed": seed, "random_steps": task.settings.random_steps}

    def learn(steps: int) -> Policy:
        agent.learn(env, steps, updates=updates, **first)
        first.clear()
        return agent.predict

    return learn


def with_stable_baselines(task: Task, seed: int) -> Learner:
    model = task.settings.stable_baselines(gymnasium.make(task.environment), seed)

    def learn(steps: int) -> Policy:
        # It would round up to whole rollouts.
        rest = steps % task.settings.size if task.settings.is_on_policy else 0
        model.learn(steps - rest, reset_num_timesteps=False)
        return lambda states: model.predict(states, deterministic=True)[0]

    return learn


def _mean_return(environment: str, policy: Policy) -> float:
    """Over episodes whose starts are the same for everyone."""
    envs = gymnasium.make_vec(environment, _EPISODES, vectorization_mode="sync")
    states = envs.reset(seed=_EVALUATION_SEED)[0]
    total, running = 0.0, np.ones(_EPISODES, bool)
    while running.any():
        actions = np.asarray(policy(states), envs.action_space.dtype)
        states, rewards, terminated, truncated, _ = envs.step(actions)
        total += float(rewards[running].sum())
        running &= ~(terminated | truncated)
    return total / _EPISODES


def curve(task: Task, learn: Learner) -> Curve:
    """The seconds are the processor's: a run is too long to count on an idle machine."""
    points: Curve = []
    steps, seconds = 0, 0.0
    for stop in task.stops():
        start = time.process_time()
        policy = learn(stop - steps)
        steps, seconds = stop, seconds + time.process_time() - start
        points.append((steps, seconds, _mean_return(task.environment, policy)))
    return points


def peer_curve(task: Task, seed: int, file: Path | None) -> Curve:
    """`file` keeps the curves of earlier runs, with all that they depend on."""
    names = ("stable-baselines3", "gymnasium", "torch")
    key = repr((task, seed, *map(importlib.metadata.version, names)))
    kept: dict[str, Curve] = json.loads(file.read_text()) if file and file.exists() else {}
    if key not in kept:
        kept[key] = curve(task, with_stable_baselines(task, seed))
        if file:
            file.write_text(json.dumps(kept))
    return kept[key]
