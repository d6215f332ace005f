"""Draws the fields of the checkpoint, and the loss from the log."""

from pathlib import Path

import numpy as np
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

import plait.metrics

dye, change, guess = np.fromfile("checkpoint/fields.bin", np.float32, offset=8).reshape(3, 64, 64)
loss = plait.metrics.read("log")["dye", "train_loss"]

figure = Figure(figsize=(14, 3.4), layout="constrained")
*panels, curve = figure.subplots(1, 4)
changes = CenteredNorm(halfrange=np.abs(change).max())
for axes, field, norm, title in [
    (panels[0], dye, CenteredNorm(), "Dye"),
    (panels[1], change, changes, "Last step's change: solver"),
    (panels[2], guess, changes, "Last step's change: network"),
]:
    figure.colorbar(axes.imshow(field, cmap="RdBu_r", norm=norm, origin="lower"), ax=axes)
    axes.set(title=title, xticks=[], yticks=[])
curve.semilogy(loss.steps, loss.values, ".-")
curve.set(title="Loss, across the restart", xlabel="step")
picture = Path("advection.png").resolve()
figure.savefig(picture, dpi=110)
print("picture:", picture)
