"""Reads the metrics that a learner has logged. docs/formats/metrics.md describes the log."""

from plait.metrics.log import Follower, Name, Series, read

__all__ = ["Follower", "Name", "Series", "read"]
