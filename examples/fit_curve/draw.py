"""Draws curve.txt."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

x, y, fitted = np.loadtxt("curve.txt", unpack=True)
figure = Figure(figsize=(7, 4), layout="constrained")
axes = figure.subplots()
axes.plot(x, y, ".", color="0.6", label="last batch")
axes.plot(x, fitted, label="network")
axes.set(xlabel="x", ylabel="y")
axes.legend()
picture = Path("fit_curve.png").resolve()
figure.savefig(picture, dpi=120)
print("picture:", picture)
