"""Pictures of what a representation has learned and where it looks, as small uint8 arrays."""

import numpy as np

from detector.comparison.runs import Run
from detector.features.base import Representation
from detector.features.fisher import Fisher
from detector.features.haar import ORIENTATIONS, Haar
from detector.features.pca import PCA
from detector.features.pixels import Pixels
from detector.features.registry import Chain

_EIGENIMAGES = 8
_WINDOWS_PROBED = 4
_PLACES_PROBED = 400
_HIGHLIGHT = np.array([255, 80, 0])


def eigenimages(representation: Chain, positives: np.ndarray) -> dict[str, np.ndarray]:
    """The first eigenvectors by caption, if the chain has some that are images. Mid-grey is zero."""
    step, windows = _first_to_give_vectors(representation, positives[:1])
    if not isinstance(step, PCA | Fisher):
        return {}
    axes = step.axes_[:_EIGENIMAGES].reshape(-1, *windows.shape[1:3])
    return {str(number): _as_picture(axis, signed=True) for number, axis in enumerate(axes, 1)}


def mean_responses(representation: Chain, positives: np.ndarray) -> dict[str, np.ndarray]:
    """The positives' mean wavelet responses by caption, if the chain has wavelets."""
    step, windows = _first_to_give_vectors(representation, positives)
    if not isinstance(step, Haar):
        return {}
    return {
        f"{orientation}, {support} px": picture
        for support, maps in step.maps(step.responses(windows).mean(0)).items()
        for orientation, picture in zip(ORIENTATIONS, _as_picture(maps, not step.magnitude_[0]), strict=True)
    }


def selected_places(run: Run, positives: np.ndarray) -> np.ndarray:
    """The mean positive in RGB, coloured where the run's selected features lie."""
    assert run.columns and isinstance(run.representation, Chain)
    heat = _influence(run.representation, run.columns.indices_, positives)[..., None]
    heat *= 0.85 / max(heat.max(), 1e-12)
    mean = positives.mean(0) if positives.ndim == 3 else positives.mean((0, 3))
    backdrop = 0.7 * _as_picture(mean, signed=False)[..., None]
    return np.rint(backdrop * (1 - heat) + _HIGHLIGHT * heat).astype(np.uint8)


def _influence(representation: Chain, indices: np.ndarray, positives: np.ndarray) -> np.ndarray:
    """(height, width): how much the features answer to each place, found by changing one at a time.

    That works for any representation. Each feature counts alike, whatever its range.
    """
    samples = positives[:: len(positives) // _WINDOWS_PROBED + 1]
    step, samples = _first_to_give_vectors(representation, samples)  # equalization would smear each change
    rest = Chain(representation.steps[representation.steps.index(step) :])
    height, width = samples.shape[1:3]
    side = int(np.ceil(np.sqrt(height * width / _PLACES_PROBED)))
    places = (np.arange(height) // side)[:, None] * -(-width // side) + np.arange(width) // side
    changed = places == np.arange(places.max() + 1)[:, None, None]
    changed = changed.reshape(changed.shape + (1,) * (samples.ndim - 3))
    noise = np.random.default_rng(0).integers(0, 256, samples.shape, np.uint8)
    effects = np.zeros((len(changed), len(indices)))
    for window, other in zip(samples, noise, strict=True):
        vectors = rest.transform(np.vstack([window[None], np.where(changed, other, window)]))[:, indices]
        effects += np.abs(vectors[1:] - vectors[0])
    return (effects / np.maximum(effects.sum(0), 1e-12)).sum(1)[places]


def _first_to_give_vectors(representation: Chain, windows: np.ndarray) -> tuple[Representation, np.ndarray]:
    """That step, and the windows as they reach it. `pixels` counts only as the last step."""
    for step in representation.steps:
        if step.transform(windows[:1]).ndim > 2:
            windows = step.transform(windows)
        elif not isinstance(step, Pixels):
            break
    return step, windows


def _as_picture(values: np.ndarray, signed: bool) -> np.ndarray:
    high = np.abs(values).max()
    low = -high if signed else values.min()
    return np.rint(255 * (values - low) / max(high - low, 1e-12)).astype(np.uint8)
