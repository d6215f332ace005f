"""Draws forecast.txt."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation

x, y, start, solved, learned = np.loadtxt("forecast.txt", unpack=True)
mesh = Triangulation(x, y, np.loadtxt("triangles.txt", dtype=int))

figure = Figure(figsize=(12, 3.6), layout="constrained")
for axes, field, hottest, title in zip(
    figure.subplots(1, 3),
    [start, solved, learned],
    [start.max(), solved.max(), solved.max()],
    ["Temperature at the start", "40 steps of the solver", "40 steps of the network"],
    strict=True,
):
    colors = axes.tripcolor(mesh, field, shading="gouraud", cmap="inferno", vmin=0, vmax=hottest)
    axes.triplot(mesh, color="white", linewidth=0.2, alpha=0.5)
    axes.set(title=title, aspect="equal")
    axes.set_axis_off()
    figure.colorbar(colors, ax=axes)
picture = Path("mesh.png").resolve()
figure.savefig(picture, dpi=110)
print("picture:", picture)
