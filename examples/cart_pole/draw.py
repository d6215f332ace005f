"""Draws the returns from the log, and the episode of episode.txt."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import plait.metrics

returns = plait.metrics.read("log")["cart", "episode_return"].current()
episode = np.loadtxt("episode.txt", ndmin=2)

figure = Figure(figsize=(12, 3.6), layout="constrained")
curve, scene = figure.subplots(1, 2, width_ratios=[2, 3])
curve.plot(returns.steps, returns.values, ".")
curve.set(title="Return of each episode, of at most 200", xlabel="step")
curve.locator_params("x", nbins=5)
clock = PowerNorm(0.5, 0, episode[-1, 0])
# Later poses are drawn more sparsely, because the cart then moves little.
for time, x, angle in episode[np.unique(np.geomspace(1, len(episode), 30, dtype=int)) - 1]:
    color = colormaps["viridis"](clock(time))
    scene.add_patch(Rectangle((x - 0.15, -0.12), 0.3, 0.12, facecolor=color, edgecolor="white"))
    scene.plot([x, x + np.sin(angle)], [0, np.cos(angle)], "-o", color=color, markevery=[1])
scene.axhline(-0.12, color="0.3")
scene.set(title="An episode after training", xlabel="position (m)", yticks=[], aspect="equal")
scene.set(xlim=(-1.6, 1), ylim=(-0.2, 1.15))
figure.colorbar(ScalarMappable(clock, "viridis"), ax=scene, label="time (s)")
picture = Path("cart_pole.png").resolve()
figure.savefig(picture, dpi=110)
print("picture:", picture)
