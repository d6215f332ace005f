"""Draws the ratios of a run: one panel for each setting, one line for each collective."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from plait.bench.cases import COLLECTIVES, format_size
from plait.bench.comparison import Comparison
from plait.bench.report import CONTENDERS

_COLUMNS = 3


def draw(settings: Mapping[str, Sequence[Comparison]], path: Path) -> None:
    panels = defaultdict(list)
    for setting, comparisons in settings.items():
        for c in comparisons:
            if c.case.bytes and c.case.collective in COLLECTIVES:
                panels[f"{setting} ({CONTENDERS[c.contender]})"].append(c)
    if not panels:
        raise ValueError("there is nothing to plot: no collective was timed at any size")
    columns = min(_COLUMNS, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(6 * columns, 4 * rows), layout="constrained")
    for index, (title, comparisons) in enumerate(panels.items()):
        _draw_panel(figure.add_subplot(rows, columns, index + 1, title=title), comparisons)
    figure.savefig(path)


def _draw_panel(axes: Axes, comparisons: Sequence[Comparison]) -> None:
    lines: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for c in comparisons:
        lines[c.case.collective, c.cores][c.case.bytes] = c.ratio
    for (collective, cores), ratios in lines.items():
        axes.loglog(
            list(ratios),
            list(ratios.values()),
            "x--" if cores == "far" else ".-",
            color=f"C{COLLECTIVES.index(collective)}",
            label=f"{collective}, far cores" if cores == "far" else collective,
        )
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: format_size(round(size))))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set_ylabel("the best peer's time over Plait's")
    axes.grid(alpha=0.3)
    axes.legend(fontsize="x-small", ncols=2)
