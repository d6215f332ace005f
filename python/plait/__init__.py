"""Plait moves tensors between the processes of a parallel program."""

from plait._errors import Error

__all__ = ["Error"]
