"""Draws a log: one panel for each metric, one line for each subject."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from plait.metrics.log import Name, Series, printable

Numbers = NDArray[np.float64]

_MOST_PANELS = 36
_MOST_IN_LEGEND = 12
_MOST_DOTS = 50
_LONGEST_LABEL = 48
_STEP_LABEL = "{x:,.0f}"
_CHARACTERS_ACROSS = 52
_BUCKETS = 1500  # More than a panel has columns of pixels.
_LARGEST = 1e100  # An axis needs room beyond its values.
_LOG_FROM_RATIO = 50
_DASHES = ("-", "--", ":", "-.")


def draw(log: Mapping[Name, Series], scale: str = "auto", smooth: int = 1) -> Figure:
    panels: defaultdict[str, dict[str, Series]] = defaultdict(dict)
    styles: dict[str, dict[str, Any]] = {}
    for (subject, metric), series in log.items():
        panels[metric][subject] = series
        dashes, colour = divmod(len(styles), 10)
        styles.setdefault(subject, {"color": f"C{colour}", "ls": _DASHES[dashes % len(_DASHES)]})
    if len(panels) > _MOST_PANELS:
        raise ValueError(
            f"{len(panels)} metrics are too many for one picture, which holds {_MOST_PANELS}; "
            "choose some with --metric"
        )
    columns = math.ceil(math.sqrt(len(panels)))
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(6 * columns, 4 * rows), layout="constrained")
    for index, (metric, lines) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, index + 1, xlabel="step")
        _write(axes.title, metric)
        if smooth > 1:
            axes.set_ylabel(f"mean of the last {smooth} values")
        _draw_panel(axes, lines, styles, scale, smooth)
    return figure


def _draw_panel(
    axes: Axes,
    lines: Mapping[str, Series],
    styles: Mapping[str, dict[str, Any]],
    scale: str,
    smooth: int,
) -> None:
    is_log = scale == "log" or (scale == "auto" and _spans_decades(lines))
    entries: list[tuple[Line2D, str]] = []
    notes: dict[str, Line2D] = {}
    for subject, series in lines.items():
        colour = styles[subject]["color"]
        kept = series.current()
        values = _on_scale(kept.values, is_log)
        points = _thinned(kept.steps, _moving_mean(values, smooth))
        marker = "." if len(values) <= _MOST_DOTS else ""
        (line,) = axes.plot(*points, marker=marker, linewidth=1.2, **styles[subject])
        entries.append((line, subject))
        if series.replaced.any():
            axes.plot(*_abandoned(series, is_log, smooth), color=colour, alpha=0.25, zorder=1)
            notes["before a restart"] = Line2D([], [], color="grey", alpha=0.4)
        if len(missing := kept.steps[np.isnan(values)]):
            steps, heights = _thinned(missing, np.ones(len(missing)))
            top = axes.get_xaxis_transform()
            axes.plot(steps, heights, "x", color=colour, transform=top, clip_on=False)
            notes["NaN or off the scale"] = Line2D([], [], color="grey", marker="x", linestyle="")

    if is_log and any(np.isfinite(_on_scale(s.values, True)).any() for s in lines.values()):
        axes.set_yscale("log")
    _label_steps(axes)
    axes.grid(alpha=0.3)
    if (more := len(entries) - _MOST_IN_LEGEND) > 0:
        entries[_MOST_IN_LEGEND:] = [(Line2D([], [], linestyle=""), f"and {more} more")]
    entries += [(line, note) for note, line in notes.items()]
    # Labels are filled in afterwards, because a legend leaves out those that start with "_".
    legend = axes.legend([line for line, _ in entries], ["."] * len(entries), fontsize="small")
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        _write(text, label)


def _label_steps(axes: Axes) -> None:
    """Fewer ticks for longer numbers, which would run into each other."""
    longest = max(len(_STEP_LABEL.format(x=limit)) for limit in axes.get_xlim())
    ticks = min(7, _CHARACTERS_ACROSS // longest)
    locator = MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    axes.xaxis.set(major_locator=locator, major_formatter=_STEP_LABEL)


def _write(text: Text, name: str) -> None:
    label = printable(name)
    if len(label) > _LONGEST_LABEL:
        label = f"{label[: _LONGEST_LABEL // 2]}…{label[1 - _LONGEST_LABEL // 2 :]}"
    text.set(text=label, parse_math=False, usetex=False)


def _spans_decades(lines: Mapping[str, Series]) -> bool:
    values = _on_scale(np.concatenate([series.values for series in lines.values()]), False)
    values = values[~np.isnan(values)]
    positive = values[values > 0]
    # A rare exact zero, as a loss may reach, should not flatten all the rest.
    if len(positive) == 0 or values.min() < 0 or len(positive) < 0.99 * len(values):
        return False
    return bool(positive.max() >= _LOG_FROM_RATIO * positive.min())


def _on_scale(values: Numbers, is_log: bool) -> Numbers:
    """With NaN for what the axis cannot show."""
    least = 1 / _LARGEST if is_log else -_LARGEST
    return np.where((values >= least) & (values <= _LARGEST), values, np.nan)


def _moving_mean(values: Numbers, count: int) -> Numbers:
    if count == 1:
        return values
    known = ~np.isnan(values)
    totals = _moving_sum(np.where(known, values, 0), count)
    return np.where(known, totals / np.maximum(_moving_sum(known * 1.0, count), 1), np.nan)


def _moving_sum(values: Numbers, count: int) -> Numbers:
    """Adds the start of one block to the end of the block before. Differences of one running sum
    would lose the small losses that follow a huge one."""
    count = min(count, len(values))
    blocks = np.pad(values, (0, -len(values) % count)).reshape(-1, count)
    sums = blocks.cumsum(axis=1)
    sums[1:, :-1] += blocks[:-1, :0:-1].cumsum(axis=1)[:, ::-1]
    return sums.ravel()[: len(values)]


def _abandoned(series: Series, is_log: bool, smooth: int) -> tuple[Numbers, Numbers]:
    """The replaced values, with a gap wherever the run went back."""
    replaced = np.flatnonzero(series.replaced)
    steps = series.steps[replaced].astype(np.float64)
    values = _on_scale(series.values[replaced], is_log)
    starts = np.flatnonzero((np.diff(replaced) > 1) | (np.diff(steps) < 0)) + 1
    if smooth > 1:
        values = np.concatenate([_moving_mean(part, smooth) for part in np.split(values, starts)])
    return _thinned(np.insert(steps, starts, steps[starts]), np.insert(values, starts, np.nan))


def _thinned(steps: NDArray[Any], values: Numbers) -> tuple[Numbers, Numbers]:
    """Few points that draw the same line: each bucket's ends, extremes and first gap."""
    width = math.ceil(len(values) / _BUCKETS)
    buckets = np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)
    gaps = np.isnan(buckets)
    places = [
        np.zeros(len(buckets), dtype=np.intp),
        np.full(len(buckets), width - 1),
        np.where(gaps, np.inf, buckets).argmin(axis=1),
        np.where(gaps, -np.inf, buckets).argmax(axis=1),
        gaps.argmax(axis=1),
    ]
    kept = np.unique(np.minimum(places + width * np.arange(len(buckets)), len(values) - 1))
    return steps[kept].astype(np.float64), values[kept]
