"""The whole scan of one image."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from detector.scanning import boxes as geometry
from detector.scanning.candidates import Candidates, Site
from detector.scanning.component import Component, ObjectClass
from detector.scanning.detections import LANDMARKS, Detections
from detector.scanning.proposers import Search
from detector.scanning.suppression import RIVAL_OVERLAP, Claims, suppress
from detector.scanning.zooms import Zoomer

SIZE_TOLERANCE = 0.1


def scan(
    image: np.ndarray,
    components: Sequence[Component],
    min_size: float | None = None,
    max_size: float | None = None,
) -> Detections:
    """Every detection in an RGB uint8 image, whatever its score."""
    size, searches = (image.shape[1], image.shape[0]), []
    for component in components:
        searches.append(Search(component.proposer, *component.sizes.limits(*size, min_size, max_size)))
        if not (min_size or max_size):
            component.sizes.warn_if_unfamiliar(*size)
    claims: list[list[Claims]] = [[] for _ in components]
    for index, site, found in propose(Zoomer(image), searches):
        claims[index].append(components[index].claims(components[index].run_stages(site, found), size))
    parts = [_detections(own, Claims.join(part), size) for own, part in zip(components, claims, strict=True)]
    merged = _within(Detections.merge(parts), *size, min_size, max_size)
    return _resolve_rivals(merged, [kind for own in components for kind in own.classes if kind.rivals])


def propose(image: Zoomer, searches: Sequence[Search]) -> Iterator[tuple[int, Site, Candidates]]:
    """Batches of candidates, each with its search's index. Proposers of one kind scan together."""
    by_kind = defaultdict(list)
    for index, search in enumerate(searches):
        by_kind[type(search.proposer)].append(index)
    for kind, indices in by_kind.items():
        for which, site, found in kind.propose(image, [searches[index] for index in indices]):
            yield indices[which], site, found


def _detections(component: Component, claims: Claims, image_size: tuple[int, int]) -> Detections:
    claims = component.calibrated(component.suppression(claims, image_size))
    labels = np.array([kind.label for kind in component.classes])[claims.classes]
    landmarks = claims.landmarks.reshape(-1, LANDMARKS, 2) if claims.landmarks.shape[1] else None
    return Detections(claims.boxes, claims.scores, labels, landmarks)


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


def _resolve_rivals(found: Detections, classes: Sequence[ObjectClass]) -> Detections:
    """Where classes that exclude each other claim the same box, the likelier keeps it."""
    kept = np.ones(len(found), bool)
    for kind in classes:
        contest = np.flatnonzero(np.isin(found.labels, [kind.label, *kind.rivals]))
        won = np.zeros(len(found), bool)
        won[contest[suppress(found.xyxy[contest], found.scores[contest], RIVAL_OVERLAP)]] = True
        kept &= won | (found.labels != kind.label)
    return found[kept]
