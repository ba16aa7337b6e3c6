"""The whole scan of one image."""

from collections.abc import Sequence

import numpy as np

from detector.scanning import boxes as geometry
from detector.scanning.cascade import Candidates, gather, run_stages
from detector.scanning.component import Component
from detector.scanning.dense import scan_levels
from detector.scanning.detections import Detections
from detector.scanning.exhaustive import scan_every_window
from detector.scanning.pyramid import Pyramid
from detector.scanning.suppression import suppress, suppress_and_vote

RIVAL_OVERLAP = 0.6
SAME_OBJECT_OVERLAP = 0.5
SIZE_TOLERANCE = 0.1
DEMOTED_SCORE, DEMOTED_SLOPE = -0.9, 0.3


def scan(
    image: np.ndarray,
    components: Sequence[Component],
    min_size: float | None = None,
    max_size: float | None = None,
    exhaustive: bool = False,
) -> Detections:
    """Every detection in an RGB uint8 image, whatever its score."""
    pyramid = Pyramid(image)
    limits = [_height_limits(component, pyramid, min_size, max_size) for component in components]
    if exhaustive:
        candidates = [
            scan_every_window(pyramid, component.stages[-1], *heights)
            for component, heights in zip(components, limits, strict=True)
        ]
    else:
        candidates = _run_cascades(pyramid, components, limits)
    parts = []
    for component, found in zip(components, candidates, strict=True):
        boxes, scores = _within(settle(component, found, pyramid), pyramid, min_size, max_size)
        calibration = component.exhaustive_calibration if exhaustive else component.calibration
        parts.append(Detections(boxes, calibration(scores), np.full(len(scores), component.label)))
    return _resolve_rivals(Detections.merge(parts), components)


def settle(component: Component, candidates: Candidates, pyramid: Pyramid) -> Candidates:
    """One clipped box for each object.

    A box that overlaps a better one more than the class's objects usually do is most often a
    duplicate, but at times a second object. It stays, with a score too low to pass by default.
    """
    boxes = geometry.clip(candidates.boxes, pyramid.width, pyramid.height)
    visible = Candidates(boxes, candidates.scores).take(geometry.sizes(boxes).min(1) >= 1)
    kept, voted = suppress_and_vote(*visible, max(component.overlap, SAME_OBJECT_OVERLAP))
    scores = visible.scores[kept]
    clear = suppress(voted, scores, component.overlap, component.nesting)
    demoted = np.minimum(scores, DEMOTED_SCORE + DEMOTED_SLOPE * np.minimum(scores, 1.5))
    demoted[clear] = scores[clear]
    return Candidates(geometry.clip(voted, pyramid.width, pyramid.height), demoted)


def _within(found: Candidates, pyramid: Pyramid, least: float | None, most: float | None) -> Candidates:
    """The boxes of such heights. One that just misses is resized to fit, since its height is an estimate."""
    if not (least or most):
        return found
    low, high, sizes = least or 0, most or np.inf, geometry.sizes(found.boxes)
    factors = np.clip(sizes[:, 1:], low + 1e-6, high - 1e-6) / sizes[:, 1:]
    resized = geometry.around(geometry.centres(found.boxes), sizes * factors)
    boxes = np.where(factors == 1, found.boxes, geometry.clip(resized, pyramid.width, pyramid.height))
    fits = (np.abs(np.log(factors[:, 0])) <= SIZE_TOLERANCE) & (geometry.sizes(boxes)[:, 1] >= low - 1e-5)
    return Candidates(boxes, found.scores).take(fits)


def _height_limits(
    component: Component, pyramid: Pyramid, min_size: float | None, max_size: float | None
) -> tuple[float, float]:
    """The caller's limits, else the class's own, which give way when they would leave nothing to scan."""
    low, high = component.sizes.for_image(pyramid.width, pyramid.height)
    return min_size or min(low, (max_size or np.inf) / 2), max_size or max(high, 2 * (min_size or 0))


def _run_cascades(
    pyramid: Pyramid, components: Sequence[Component], limits: list[tuple[float, float]]
) -> list[Candidates]:
    searches = [component.searches(*heights) for component, heights in zip(components, limits, strict=True)]
    found = iter(scan_levels(pyramid, [search for group in searches for search in group]))
    return [
        run_stages(pyramid, component.stages, gather([next(found) for _ in component.templates]))
        for component in components
    ]


def _resolve_rivals(found: Detections, components: Sequence[Component]) -> Detections:
    """Where classes that exclude each other claim the same box, the likelier keeps it."""
    kept = np.ones(len(found), bool)
    for component in components:
        if component.rivals:
            contest = np.flatnonzero(np.isin(found.labels, [component.label, *component.rivals]))
            won = np.zeros(len(found), bool)
            won[contest[suppress(found.xyxy[contest], found.scores[contest], RIVAL_OVERLAP)]] = True
            kept &= won | (found.labels != component.label)
    return found[kept]
