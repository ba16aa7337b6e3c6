"""Trying a representation on noise, so that a SPEC that cannot work is refused before any work."""

import numpy as np

from detector.base.records import require
from detector.features.registry import Features, make_representation
from detector.machines.kernels.registry import make_kernel

_USUAL_TRIALS, _MOST_TRIALS = 48, 2000
_COUNTS = ("components", "gaussians")
"""Settings that cannot exceed the number of examples."""


def try_representation(
    features: Features, width: int, height: int, kernel: str = "linear", select: int | None = None
) -> None:
    """Raises InvalidValueError unless it gives vectors that suit the kernel and the number to select."""
    chain = make_representation(features)
    if chain.has_network or any(step.is_outside for step in chain.steps):
        return  # these may be slow, and noise may not suit them
    counts = [value for step in chain.steps for key, value in step.get_params().items() if key in _COUNTS]
    asked = max((count for count in counts if isinstance(count, int)), default=0)
    if asked > _MOST_TRIALS:
        return
    noise = np.random.default_rng(0).integers(0, 256, (_USUAL_TRIALS + asked, height, width, 3), np.uint8)
    vectors = chain.fit_transform(noise, np.ones(len(noise)))
    require_vectors(vectors, str(features))
    if all(isinstance(count, int) for count in counts):  # otherwise the data decides how many there are
        make_kernel(kernel).check(select or vectors.shape[1])
        require(
            (select or 0) <= vectors.shape[1],
            f"Cannot keep {select} features: there are only {vectors.shape[1]}.",
        )


def require_vectors(values: np.ndarray, name: str) -> None:
    require(values.ndim == 2, f"{name} gives windows, not features; add a step, as in {name}+pixels.")
