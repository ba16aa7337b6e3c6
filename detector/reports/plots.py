"""The plots of an evaluation. Class names go in the page's own legend, where any script can be shown."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from detector.evaluation.results import ClassResult

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#444444")
_DASHES = ("solid", "dashed", "dotted")
_MOST_POINTS = 600


def line_style(index: int) -> tuple[str, str]:
    """A class's colour, and its dashes in words that both CSS and matplotlib know."""
    return _COLOURS[index % len(_COLOURS)], _DASHES[index // len(_COLOURS) % len(_DASHES)]


def precision_recall(results: list[ClassResult]) -> Figure:
    figure, axes = _new_plot("Precision against recall", "recall", "precision")
    for index, result in enumerate(results):
        curve = result.curve
        recall, precision = np.r_[0, curve.recall], np.r_[curve.precision[:1], curve.precision]
        point = result.figures["recall"], result.figures["precision"]
        _draw(axes, index, recall[: len(precision)], precision, point)
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    return figure


def miss_rate(results: list[ClassResult]) -> Figure:
    figure, axes = _new_plot("Miss rate against false alarms", "false alarms per image", "miss rate")
    least, most = 0.01, 10
    for index, result in enumerate(results):
        curve = result.curve
        rates = np.maximum(np.r_[0, curve.false_alarms_per_image], least)
        missed = 1 - np.r_[0, curve.recall]
        start = np.flatnonzero(rates == least)[-1]
        point = max(result.figures["false_alarms"] / curve.images, least), 1 - result.figures["recall"]
        rates, missed = np.r_[rates[start:], max(most, rates[-1])], np.r_[missed[start:], missed[-1]]
        _draw(axes, index, rates, missed, point, drawstyle="steps-post")
    axes.set(xscale="log", xlim=(least * 0.9, most), ylim=(-0.02, 1.02))
    axes.set_xticks([least, 0.1, 1, most], ["≤ 0.01", "0.1", "1", "10"])
    return figure


def f1_by_threshold(results: list[ClassResult]) -> Figure:
    figure, axes = _new_plot("F1 against the threshold", "threshold", "F1")
    for index, result in enumerate(results):
        thresholds = np.r_[np.linspace(0, 1, 201), result.threshold]
        right, wrong = np.array([result.curve.counts_at(threshold) for threshold in thresholds]).T
        f1 = 2 * right / (right + wrong + result.curve.objects)
        _draw(axes, index, thresholds[:-1], f1[:-1], (thresholds[-1], f1[-1]))
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    return figure


def counts(results: list[ClassResult]) -> Figure:
    figure, axes = _new_plot("Counts in each image", "objects labelled", "objects found")
    most = 1
    for index, result in enumerate(results):
        pairs, images = np.unique(np.column_stack(result.counts()), axis=0, return_counts=True)
        labelled, found = pairs.T
        axes.scatter(labelled, found, 22 * np.sqrt(images), line_style(index)[0], alpha=0.55, linewidths=0)
        most = max(most, pairs.max())
    limits = (-0.06 * most, 1.06 * most)
    axes.plot(limits, limits, color="#8a94a0", linewidth=0.8, zorder=0)
    axes.set(xlim=limits, ylim=limits)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _new_plot(title: str, across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure((5.6, 3.7), layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel=across, ylabel=up, axisbelow=True)
    axes.grid(color="#e6eaee")
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _draw(
    axes: Axes,
    index: int,
    x: np.ndarray,
    y: np.ndarray,
    point: tuple[float, float],
    drawstyle: str = "default",
) -> None:
    """A class's curve, with a dot at its threshold."""
    colour, dashes = line_style(index)
    if len(x) > _MOST_POINTS:  # a long tail of faint candidates would only swell the page
        kept = np.unique(np.geomspace(1, len(x), _MOST_POINTS * 3).round().astype(int)) - 1
        x, y = x[kept], y[kept]
    axes.plot(x, y, color=colour, linestyle=dashes, drawstyle=drawstyle)
    axes.plot(*point, "o", color=colour, markeredgecolor="white", markersize=7)
