"""Models and agents that learn while a program runs. The first one imports torch."""

from plait._core import set_seed, set_threads, threads
from plait.learn._agent import Agent
from plait.learn._load import load
from plait.learn._model import Model

__all__ = ["Agent", "Model", "load", "set_seed", "set_threads", "threads"]
