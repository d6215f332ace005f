"""Draws the energy from the log, and the flow of history.bin."""

from pathlib import Path

import numpy as np
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

import plait.metrics

CELLS, DX, TIME_PER_ACTION = 64, 0.7, 0.25  # As in flame.f90.

energy = plait.metrics.read("log")["jets", "energy"].current()
history = np.fromfile("history.bin").reshape(-1, CELLS)
duration = len(history) * TIME_PER_ACTION

figure = Figure(figsize=(12, 3.6), layout="constrained")
curve, flow = figure.subplots(1, 2, width_ratios=[2, 3])
curve.semilogy(energy.steps, energy.values, ".-")
curve.set(title="Mean of u² while training", xlabel="episode")
extent = (0, duration, 0, CELLS * DX)
image = flow.imshow(
    history.T, "RdBu_r", CenteredNorm(), aspect="auto", origin="lower", extent=extent
)
flow.axvline(duration / 2, color="black", linestyle="--")
flow.set(title="The trained jets start at the dashed line", xlabel="time", ylabel="x")
figure.colorbar(image, ax=flow, label="u")
picture = Path("flow_control.png").resolve()
figure.savefig(picture, dpi=110)
print("picture:", picture)
