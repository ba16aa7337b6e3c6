"""The report of a comparison: a page, its figures as JSON, and its plots as SVG."""

import base64
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from detector.comparison import pictures
from detector.comparison.ranking import Comparison
from detector.comparison.statistics import RESAMPLES
from detector.features.registry import Chain
from detector.io.atomic import write_atomically
from detector.reports import comparison_plots
from detector.reports.page import figure_uri, image_uri, make_report_folder, render, write_report
from detector.reports.plots import line_style

_MOST_CURVES = 16
_MOST_SELECTIONS = 16
_MISTAKES = 16
_POSITIVES_AVERAGED = 2000


class Picture(NamedTuple):
    uri: str
    caption: str


def write_comparison_report(
    comparison: Comparison, folder: str | os.PathLike[str], dataset: str, train_command: str
) -> Path:
    """Write the report and return its page's path. `dataset` is what the page calls the data."""
    folder = make_report_folder(folder)
    results, training = comparison.results, comparison.training
    names = comparison.names()
    curves = {name: result.figures for name, result in zip(names[:_MOST_CURVES], results, strict=False)}
    times = [result.microseconds for result in results[:_MOST_CURVES]]
    positives = training.pixels[training.y > 0]
    positives = positives[:: len(positives) // _POSITIVES_AVERAGED + 1]
    selections = [
        (name, result.run)
        for name, result in zip(names, results, strict=True)
        if result.run.columns and result.run.setup.features
    ]
    html = render(
        "comparison.html",
        comparison=comparison,
        dataset=dataset,
        train_command=train_command,
        resamples=RESAMPLES,
        colours=[line_style(index) for index in range(len(curves))],
        roc=_save_plot(comparison_plots.roc_plot(curves), folder / "roc.svg"),
        speed=_save_plot(comparison_plots.speed_plot(curves, times), folder / "speed.svg"),
        eigenimages=_by_representation(pictures.eigenimages, comparison, positives),
        wavelets=_by_representation(pictures.mean_responses, comparison, positives),
        selections=[
            _picture(pictures.selected_places(run, positives), name)
            for name, run in selections[:_MOST_SELECTIONS]
        ],
        misses=_worst(comparison, 1),
        false_alarms=_worst(comparison, -1),
    )
    return write_report(folder, html, comparison.metrics() | {"train_command": train_command})


def _save_plot(figure: Figure, path: Path) -> str:
    uri = figure_uri(figure)
    write_atomically(path, base64.b64decode(uri.partition(",")[2]))
    return uri


def _by_representation(
    draw: Callable[[Chain, np.ndarray], dict[str, np.ndarray]], comparison: Comparison, positives: np.ndarray
) -> dict[str, Sequence[Picture]]:
    representations = {result.run.setup.source: result.run.representation for result in comparison.results}
    drawn = {
        spec: draw(chain, positives) for spec, chain in representations.items() if isinstance(chain, Chain)
    }
    return {
        spec: [_picture(pixels, caption) for caption, pixels in found.items()]
        for spec, found in drawn.items()
        if found
    }


def _worst(comparison: Comparison, sign: int) -> list[Picture]:
    """The test windows of one class that the winner puts furthest on the wrong side of zero."""
    test = comparison.test
    scores = next(each.run.scores for each in comparison.results if each.run.setup == comparison.winner)
    members = np.flatnonzero((test.y == sign) & ((scores > 0) != (sign > 0)))
    worst = members[np.argsort(sign * scores[members], kind="stable")[:_MISTAKES]]
    return [_picture(test.pixels[i], f"{scores[i]:+.2f}  {test.names[i]}") for i in worst]


def _picture(pixels: np.ndarray, caption: str) -> Picture:
    return Picture(image_uri(pixels, lossless=True), caption)
