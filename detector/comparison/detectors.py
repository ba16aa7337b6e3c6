"""The leading rows as whole detectors: trained by `train` on one side, and measured on the other."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from detector.base.errors import DetectorError
from detector.base.progress import Progress
from detector.comparison.setups import Setup
from detector.comparison.splitting import Side
from detector.comparison.statistics import Estimate, Resampled, draw_groups
from detector.evaluation.curves import Curve
from detector.evaluation.evaluate import evaluate
from detector.evaluation.results import ClassResult
from detector.learning.trainer import train

RESAMPLES = 200
_FEWEST_TO_REPLACE = 5
"""Test images with an object. On fewer, no row replaces the default."""


@dataclass(frozen=True, eq=False)
class WholeDetector:
    """Its average precision at IoU 0.5, and by how much that lies above the default's."""

    setup: Setup
    ap: Estimate
    gain: Estimate
    is_better: bool


def measure_detectors(
    options: Mapping[Setup, dict[str, Any]],
    training: Side,
    test: Side,
    jobs: int | None,
    progress: Progress,
    notices: list[str],
) -> list[WholeDetector]:
    """The first setup is the default. Best first, where only a gain above its standard error counts."""
    results: dict[Setup, ClassResult] = {}
    for number, (setup, own) in enumerate(options.items()):

        def report(phase: str, done: int, total: int, number: int = number) -> None:
            share = (0.8 + 0.2 * done / total) if phase == "Detecting" else 0.8 * done / total
            progress("Training whole detectors", int(100 * (number + share)), 100 * len(options))

        try:
            model = train(training.dataset, **own, jobs=jobs, progress=report)
            (results[setup],) = evaluate(
                model, test.dataset, labels=own["labels"], jobs=jobs, progress=report
            ).results
        except DetectorError as error:
            notices.append(f"{setup} was not measured as a whole detector. {error}")
            if not number:
                return []
    usual, *_ = figures = [_resampled(result, test) for result in results.values()]
    detectors = [
        WholeDetector(
            setup,
            own.estimate(),
            own.lead_over(usual, len(figures) - 1),
            own.groups >= _FEWEST_TO_REPLACE and own.value - usual.value > own.error_of_lead(usual),
        )
        for setup, own in zip(results, figures, strict=True)
    ]
    default, *others = detectors
    others.sort(key=lambda each: -each.ap.value)
    return [
        *(each for each in others if each.is_better),
        default,
        *(each for each in others if not each.is_better),
    ]


def _resampled(result: ClassResult, test: Side) -> Resampled:
    """The same seed gives every detector the same samples."""
    groups = np.unique([test.groups[image] for image in result.images], return_inverse=True)[1]
    has_object = np.bincount(groups, [each.objects for each in result.matches]) > 0
    samples = [
        Curve([result.matches[index] for index in np.repeat(np.arange(len(groups)), counts[groups])])
        for counts in draw_groups(has_object, RESAMPLES, np.random.default_rng(0)).T.astype(int)
    ]
    precisions = np.array([curve.average_precision() for curve in samples])
    return Resampled(result.curve.average_precision(), precisions, int(has_object.sum()))
