"""The whole scan of one image."""

import dataclasses
import math
import warnings
from collections.abc import Sequence

import numpy as np

from detector.base.errors import DetectorWarning
from detector.scanning import boxes as geometry
from detector.scanning.cascade import Candidates, gather, run_stages
from detector.scanning.component import Component
from detector.scanning.dense import scan_levels
from detector.scanning.detections import LANDMARKS, Detections
from detector.scanning.exhaustive import scan_every_window
from detector.scanning.joint.component import JointComponent
from detector.scanning.joint.scan import Settled, scan_jointly
from detector.scanning.pyramid import Pyramid
from detector.scanning.suppression import RIVAL_OVERLAP, keep_best, suppress

SIZE_TOLERANCE = 0.1
AnyComponent = Component | JointComponent


def scan(
    image: np.ndarray,
    components: Sequence[AnyComponent],
    min_size: float | None = None,
    max_size: float | None = None,
    exhaustive: bool = False,
) -> Detections:
    """Every detection in an RGB uint8 image, whatever its score."""
    height, width = image.shape[:2]
    joint = [component for component in components if isinstance(component, JointComponent)]
    single = [component for component in components if isinstance(component, Component)]
    joint_limits, single_limits = (
        [_height_limits(component, width, height, min_size, max_size) for component in group]
        for group in (joint, single)
    )
    if not (min_size or max_size):
        for component in joint:
            _warn_if_unfamiliar(component, width, height)
    parts = list(map(_calibrated, joint, scan_jointly(image, joint, joint_limits, exhaustive)))
    if single:
        parts += _scan_singly(Pyramid(image), single, single_limits, exhaustive)
    return _resolve_rivals(_within(Detections.merge(parts), width, height, min_size, max_size), single)


def _calibrated(component: JointComponent, found: Settled) -> Detections:
    scores = found.scores.copy()
    for index in np.unique(found.classes):
        scores[found.classes == index] = component.classes[index].calibration(scores[found.classes == index])
    landmarks = found.shapes[:, 4:].reshape(-1, LANDMARKS, 2) if component.proposer.has_landmarks else None
    return Detections(
        found.shapes[:, :4], scores, np.array(list(component.thresholds))[found.classes], landmarks
    )


def _warn_if_unfamiliar(component: JointComponent, width: int, height: int) -> None:
    sizes = component.sizes
    if sizes.is_unfamiliar(width, height):
        change = "larger" if math.sqrt(width * height) > sizes.largest_side else "smaller"
        sought = (
            "that fill as much of it as they did of those"
            if sizes.relative
            else f"from {sizes.low:.0f} to {sizes.high:.0f} pixels high, as they were in those"
        )
        warnings.warn(
            f"An image is much {change} than the model's training images. The model looks for objects "
            f"{sought}; if they are of another size, give --min-size and --max-size.",
            DetectorWarning,
            stacklevel=5,
        )


def _scan_singly(
    pyramid: Pyramid, components: Sequence[Component], limits: list[tuple[float, float]], exhaustive: bool
) -> list[Detections]:
    if exhaustive:
        candidates = [
            scan_every_window(pyramid, component.stages[-1], *heights)
            for component, heights in zip(components, limits, strict=True)
        ]
    else:
        candidates = _run_cascades(pyramid, components, limits)
    parts = []
    for component, found in zip(components, candidates, strict=True):
        boxes, scores = settle(component, found, pyramid)
        calibration = component.exhaustive_calibration if exhaustive else component.calibration
        parts.append(Detections(boxes, calibration(scores), np.full(len(scores), component.label)))
    return parts


def settle(component: Component, candidates: Candidates, pyramid: Pyramid) -> Candidates:
    """One clipped box for each object."""
    boxes = geometry.clip(candidates.boxes, pyramid.width, pyramid.height)
    visible = Candidates(boxes, candidates.scores).take(geometry.sizes(boxes).min(1) >= 1)
    _, voted, scores = keep_best(*visible, component.overlap, component.nesting)
    return Candidates(geometry.clip(voted, pyramid.width, pyramid.height), scores)


def _within(
    found: Detections, width: int, height: int, least: float | None, most: float | None
) -> Detections:
    """The boxes of such heights. One that just misses is resized to fit, since its height is an estimate."""
    if not (least or most):
        return found
    low, high, sizes = least or 0, most or np.inf, geometry.sizes(found.xyxy)
    factors = np.clip(sizes[:, 1:], low + 1e-6, high - 1e-6) / sizes[:, 1:]
    resized = geometry.around(geometry.centres(found.xyxy), sizes * factors)
    boxes = np.where(factors == 1, found.xyxy, geometry.clip(resized, width, height))
    fits = (np.abs(np.log(factors[:, 0])) <= SIZE_TOLERANCE) & (geometry.sizes(boxes)[:, 1] >= low - 1e-5)
    return dataclasses.replace(found, xyxy=boxes)[fits]


def _height_limits(
    component: AnyComponent, width: int, height: int, min_size: float | None, max_size: float | None
) -> tuple[float, float]:
    """The caller's limits, else the class's own, which give way when they would leave nothing to scan."""
    low, high = component.sizes.for_image(width, height)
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
