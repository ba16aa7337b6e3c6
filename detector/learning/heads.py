"""Fitting a stage's classifier and box refiner to its features."""

import numpy as np
from sklearn.metrics import average_precision_score

from detector.features.gaussian_map import GaussianMap
from detector.features.registry import Chain
from detector.learning.sampling import Samples
from detector.learning.workers import ROWS_AT_ONCE, Workers
from detector.machines.decisions import LinearDecision
from detector.machines.linear_svm import fit_ridge, fit_squared_hinge

COSTS = (0.1, 0.3, 1.0, 3.0)
REFINER_COST = 0.5


class Standardised:
    """Features centred in place, with the kernel part and the rest each scaled to unit variance."""

    def __init__(self, features: np.ndarray, representation: Chain, workers: Workers) -> None:
        last = representation.steps[-1]
        self._whitening = last.whitening() if isinstance(last, GaussianMap) else np.zeros((0, 0), np.float32)
        self._mean = features.mean(0)
        split, sample = len(self._whitening), features[:: max(len(features) // 1000, 1)] - self._mean
        self._whitening /= np.sqrt((sample[:, :split] @ self._whitening).var(0).sum()) + 1e-6
        self._scale = np.float32(1 / (np.sqrt(sample[:, split:].var(0).sum()) + 1e-6))

        def standardise(start: int) -> None:
            rows = features[start : start + ROWS_AT_ONCE]
            rows -= self._mean
            rows[:, :split] = rows[:, :split] @ self._whitening
            rows[:, split:] *= self._scale

        list(workers.map(standardise, range(0, len(features), ROWS_AT_ONCE)))
        self.values = features

    def undo(self, linear: np.ndarray) -> np.ndarray:
        """A (features + 1, outputs) map on the standardised features, as one on the plain features."""
        split = len(self._whitening)
        weights = np.vstack([self._whitening @ linear[:split], linear[split:-1] * self._scale])
        return np.vstack([weights, linear[-1] - self._mean @ weights]).astype(np.float32)


def choose_cost(features: Standardised, samples: Samples, workers: Workers, seed: int) -> float:
    """The C under which the crops of a third of the scenes are ranked best by the rest."""
    aside = samples.scenes % 3 == 0
    checked = aside & (samples.labels != 0)
    if any(len(set(samples.labels[part]) - {0}) < 2 for part in (aside, ~aside)):
        return COSTS[1]

    def quality(cost: float) -> float:
        weights, _ = fit_squared_hinge(
            features.values, samples.labels, cost * (samples.labels != 0) * ~aside, 0.2, seed
        )
        return float(average_precision_score(samples.labels[checked], (features.values @ weights)[checked]))

    return COSTS[int(np.argmax(list(workers.map(quality, COSTS))))]


def fit_linear_head(
    features: Standardised, samples: Samples, cost: float, workers: Workers, seed: int
) -> tuple[LinearDecision, np.ndarray, np.ndarray]:
    """The classifier, the refiner, and the classifier's score for each sample."""

    def classify() -> np.ndarray:
        return np.append(
            *fit_squared_hinge(features.values, samples.labels, cost * (samples.labels != 0), 0.1, seed)
        )[:, None]

    def refine() -> np.ndarray:
        return fit_ridge(features.values, samples.steps, REFINER_COST * samples.refinable, seed=seed)

    linear = np.hstack(list(workers.map(lambda job: job(), (classify, refine)))).astype(np.float32)
    scores = features.values @ linear[:-1, 0] + linear[-1, 0]
    plain = features.undo(linear)
    return LinearDecision(plain[:-1, 0].copy(), plain[-1, 0]), plain[:, 1:].copy(), scores
