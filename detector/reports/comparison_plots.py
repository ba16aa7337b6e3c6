"""The plots of a comparison. Their text is SPECs and class names, which are plain."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from detector.comparison.statistics import Figures
from detector.reports.plots import line_style

_CURVE_POINTS = 400


def roc_plot(curves: Mapping[str, Figures]) -> Figure:
    figure = Figure((9.5, 4.6), layout="constrained")
    draw_curves(figure.subplots(), curves)
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure


def draw_curves(axes: Axes, curves: Mapping[str, Figures]) -> None:
    """ROC curves by name, over the false-positive rates that their test set can measure."""
    ticks = [1.0, *next(iter(curves.values())).detection_rates]
    rates = np.geomspace(ticks[-1], 1, _CURVE_POINTS)
    drawn: list[np.ndarray] = []
    for index, (name, figures) in enumerate(curves.items()):
        colour, dashes = line_style(index)
        heights = np.array([figures.roc.detection_rate(rate) for rate in rates])
        # The first lies on top, and later ones are wider, so that a curve shows beside any that it equals.
        axes.plot(
            rates,
            heights,
            label=name,
            color=colour,
            linestyle=dashes,
            drawstyle="steps-post",
            clip_on=False,
            zorder=3 + len(curves) - index,
            linewidth=1.6 + 1.4 * _covers(heights, drawn),
        )
        drawn.append(heights)
    axes.set(
        xscale="log",
        xlim=(ticks[-1], 1),
        xlabel="false positives per negative window",
        ylabel="detection rate",
    )
    axes.set_ylim(max(axes.get_ylim()[0], 0), 1)
    axes.set_xticks(ticks, ["all", *(f"1 in {1 / rate:,.0f}" for rate in ticks[1:])])
    axes.grid(color="#e6eaee")
    axes.spines[["top", "right"]].set_visible(False)


def _covers(heights: np.ndarray, drawn: list[np.ndarray]) -> int:
    """How many of the curves drawn so far would hide this one."""
    return sum(np.allclose(heights, other, rtol=0, atol=1e-9) for other in drawn)


def speed_plot(curves: Mapping[str, Figures], microseconds: list[float]) -> Figure:
    """Each run's log AUC and its interval, against its time. The numbers are ranks."""
    figure = Figure((9.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for index, (figures, time) in enumerate(zip(curves.values(), microseconds, strict=True)):
        area, colour, time = figures.log_auc, line_style(index)[0], max(time, 0.01)
        axes.vlines(time, area.low, area.high, color=colour, alpha=0.5)
        axes.plot(time, area.value, "o", color=colour)
        axes.annotate(str(index + 1), (time, area.value), (6, 0), textcoords="offset points", va="center")
    axes.set(xscale="log", xlabel="microseconds per window", ylabel="log AUC")
    low, high = axes.get_xlim()
    ticks = [step * 10.0**power for power in range(-2, 7) for step in (1, 2, 5)]
    ticks = [tick for tick in ticks if low / 1.6 < tick < high * 1.6]
    axes.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid(color="#e6eaee")
    axes.spines[["top", "right"]].set_visible(False)
    return figure
