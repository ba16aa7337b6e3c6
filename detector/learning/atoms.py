"""Moving a patch kernel's atoms to where they help the machine, by gradient descent on its loss."""

from collections.abc import Callable

import cv2
import numpy as np

from detector.base.compiling import compiled
from detector.features.patches import SIDE, PatchKernel, unfold
from detector.learning.sampling import Samples
from detector.learning.workers import Workers

SHARD = 64
SHARDS = 2
ATOM_RATE = 1e-2
HEAD_RATE = 0.06  # divided by the root of the number of features
DECAY = 0.05
DROPOUT = 0.2
REFINEMENT_WEIGHT = 4.0


class AtomTuner:
    """Adam on the atoms and on a throwaway linear head, under the squared hinge and the refinement error."""

    def __init__(self, kernel: PatchKernel, samples: Samples, mirror: bool = False) -> None:
        self._kernel, self._mirror = kernel, mirror
        features = kernel.transform(samples.crops[:: max(len(samples) // 500, 1)])
        self._mean = features.mean(0)
        self._head, self._offsets = np.zeros((len(self._mean), 5), np.float32), np.zeros(5, np.float32)

    def tune(
        self, samples: Samples, epochs: int, workers: Workers, seed: int, report: Callable[[int, int], None]
    ) -> None:
        random, kernel = np.random.default_rng(seed), self._kernel
        order = np.concatenate([random.permutation(len(samples)) for _ in range(epochs)])
        batches = np.array_split(order, max(len(order) // (SHARD * SHARDS), 1))
        parameters = [kernel.atoms_, kernel.offsets_, self._head, self._offsets]
        head_rate = HEAD_RATE / np.sqrt(len(self._mean))
        rates, decays = (ATOM_RATE, ATOM_RATE / 3, head_rate, head_rate), (DECAY, 0, 10 * DECAY, 0)
        means, squares = [np.zeros_like(p) for p in parameters], [np.zeros_like(p) for p in parameters]
        masks = (random.random((997, len(self._mean))) >= DROPOUT).astype(np.float32) / np.float32(
            1 - DROPOUT
        )

        def shard_gradients(rows: np.ndarray) -> list[np.ndarray]:
            shard = samples.take(rows)
            for index in range(0, len(rows) * self._mirror, 2):
                shard.crops[index] = cv2.flip(shard.crops[index], 1)
                shard.steps[index, 0] *= -1
            return self._gradients(shard, masks[(rows + step) % len(masks)])

        for step, batch in enumerate(batches, 1):
            shards = list(workers.map(shard_gradients, np.array_split(batch, min(SHARDS, len(batch)))))
            pace = min(step / 30, 1) * (1 - step / (len(batches) + 1)) * np.sqrt(1 - 0.99**step)
            for index, parameter in enumerate(parameters):
                gradient = sum(shard[index] for shard in shards)
                _adam(parameter, gradient, means[index], squares[index], rates[index] * pace, decays[index])
            report(step, len(batches))

    def _gradients(self, samples: Samples, masks: np.ndarray) -> list[np.ndarray]:
        kernel = self._kernel
        maps = kernel.cells(samples.crops)
        rows, columns = maps.shape[1] - SIDE + 1, maps.shape[2] - SIDE + 1
        matches = np.empty((len(maps), rows, columns, kernel.atoms), np.float32)
        features = kernel.from_cells(maps, matches)
        seen = (features - self._mean) * masks
        outputs = seen @ self._head + self._offsets
        errors = np.empty_like(outputs)
        errors[:, 0] = -samples.labels * np.clip(
            1 - samples.labels * outputs[:, 0], 0, 2
        )  # wrong labels pull little
        errors[:, 1:] = np.nan_to_num(outputs[:, 1:] - samples.steps) * REFINEMENT_WEIGHT
        active = errors.any(1)
        backward = errors[active] @ self._head.T * masks[active]
        pulls = np.zeros((active.sum(), rows, columns, kernel.atoms), np.float32)
        regions = (kernel.regions(rows), kernel.regions(columns), kernel.pool)
        _unpool(matches[active], features[active], backward, kernel.offsets_, *regions, pulls)
        pulls = pulls.reshape(-1, kernel.atoms)
        return [unfold(maps[active]).T @ pulls, pulls.sum(0), seen.T @ errors, errors.sum(0)]


@compiled
def _adam(
    parameter: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    rate: float,
    decay: float,
) -> None:
    values, gradients, means, squares = parameter.ravel(), gradient.ravel(), mean.ravel(), square.ravel()
    for i in range(len(values)):
        means[i] += 0.1 * (gradients[i] - means[i])
        squares[i] += 0.01 * (gradients[i] ** 2 - squares[i]) + 1e-20
        values[i] -= rate * (means[i] / (np.sqrt(squares[i]) + np.float32(1e-6)) + decay * values[i])


@compiled
def _unpool(
    matches: np.ndarray,
    features: np.ndarray,
    backward: np.ndarray,
    offsets: np.ndarray,
    tops: np.ndarray,
    lefts: np.ndarray,
    size: int,
    pulls: np.ndarray,
) -> None:
    """Hand each pooled feature's gradient to the patch that gave its maximum."""
    count, rows, columns, atoms = matches.shape
    needed, gradient = np.empty(atoms, np.float32), np.empty(atoms, np.float32)
    for n in range(count):
        at = 0
        for top in tops:
            for left in lefts:
                for atom in range(atoms):
                    pooled = features[n, np.uint64(at + atom)]
                    needed[atom] = pooled - offsets[atom] - 1e-5
                    gradient[atom] = backward[n, np.uint64(at + atom)] * (pooled > 0)
                for row in range(top, min(top + size, rows)):
                    for column in range(left, min(left + size, columns)):
                        y, x = np.uint64(row), np.uint64(column)
                        for atom in range(atoms):
                            pulls[n, y, x, atom] += gradient[atom] * np.float32(
                                matches[n, y, x, atom] >= needed[atom]
                            )
                at += atoms
