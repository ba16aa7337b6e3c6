"""The report of an evaluation: figures, curves, and galleries of the mistakes."""

import os
from pathlib import Path
from typing import Any

from detector.evaluation.mistakes import UNLABELLED, Mistake, false_alarms, misses
from detector.evaluation.results import ClassResult, Evaluation, threshold_text
from detector.reports import plots
from detector.reports.evaluation_galleries import DETECTION_COLOUR, LABEL_COLOUR, draw_tiles
from detector.reports.page import figure_uri, render, write_report

_MOST_TILES = 720  # in the whole page, at about 12 kB each
_MOST_TILES_IN_GALLERY = 120
_PLOTS = (plots.precision_recall, plots.miss_rate, plots.f1_by_threshold, plots.counts)


def write_evaluation_report(
    evaluation: Evaluation, folder: str | os.PathLike[str], model: str, dataset: str
) -> Path:
    """Write `index.html` and `metrics.json`. `model` and `dataset` are what the page calls the two."""
    sections = [_section(index, result) for index, result in enumerate(evaluation.results)]
    limit = min(max(_MOST_TILES // (3 * len(sections)), 6), _MOST_TILES_IN_GALLERY)
    tiles = draw_tiles(
        (
            mistake
            for section in sections
            for kind in ("unlabelled", "misplaced")
            for mistake in section[kind][:limit]
        ),
        (mistake for section in sections for mistake in section["misses"][:limit]),
    )
    figures = [plot(evaluation.results) for plot in _PLOTS]
    html = render(
        "evaluation.html",
        evaluation=evaluation,
        model=model,
        dataset=dataset,
        sections=sections,
        plots={figure.axes[0].get_title(): figure_uri(figure) for figure in figures},
        tiles=tiles,
        limit=limit,
        label_colour=LABEL_COLOUR,
        detection_colour=DETECTION_COLOUR,
    )
    mistakes = {
        section["label"]: {
            kind: [_record(mistake) for mistake in section[kind]] for kind in ("false_alarms", "misses")
        }
        for section in sections
    }
    return write_report(
        folder, html, {"model": model, "dataset": dataset, **evaluation.metrics(), "mistakes": mistakes}
    )


def _section(index: int, result: ClassResult) -> dict[str, Any]:
    colour, dashes = plots.line_style(index)
    wrong, best = false_alarms(result), result.curve.best_threshold()
    return {
        "label": result.label,
        "figures": result.figures,
        "threshold": threshold_text(result.threshold),
        "best_threshold": None if best is None else threshold_text(result.curve.rounded(best)),
        "interval": result.interval_text(),
        "colour": colour,
        "dashes": dashes,
        "false_alarms": wrong,
        "unlabelled": [mistake for mistake in wrong if mistake.cause == UNLABELLED],
        "misplaced": [mistake for mistake in wrong if mistake.cause != UNLABELLED],
        "misses": misses(result),
    }


def _record(mistake: Mistake) -> dict[str, Any]:
    left, top, right, bottom = mistake.xyxy.tolist()
    box = [round(value, 1) for value in (left, top, right - left, bottom - top)]
    return {"image": mistake.image.name, "box": box, "score": mistake.score, "cause": mistake.cause}
