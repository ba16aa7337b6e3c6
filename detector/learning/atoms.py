"""Moving a patch kernel's atoms to where they help the machine, by gradient descent on its loss."""

from collections.abc import Callable

import cv2
import numpy as np

from detector.base.compiling import compiled
from detector.base.simd import load16, store
from detector.features.cells import CHANNELS, aligned_zeros
from detector.features.matching import SIDE
from detector.features.patches import PATCH_LENGTH, PatchKernel, unfold
from detector.learning.sampling import Samples
from detector.learning.workers import Workers

SHARD = 64
SHARDS = 2
ATOM_RATE = 1e-2
UPPER_RATE = 3e-3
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
        rates = (ATOM_RATE, ATOM_RATE / 3, head_rate, head_rate, UPPER_RATE, UPPER_RATE / 3)
        decays = (DECAY, 0, 10 * DECAY, 0, DECAY, 0)
        if kernel.upper:
            parameters += [kernel.upper_atoms_, kernel.upper_offsets_]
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
        learned = len(self._mean) - kernel.keep * maps[0].size
        lower = learned // (kernel.atoms + kernel.upper) * kernel.atoms
        winners = np.empty((len(maps), lower), np.int32)
        features = kernel.from_cells(maps, winners)
        seen = (features - self._mean) * masks
        outputs = seen @ self._head + self._offsets
        errors = np.empty_like(outputs)
        # Clipped, so that wrong labels pull little.
        errors[:, 0] = -samples.labels * np.clip(1 - samples.labels * outputs[:, 0], 0, 2)
        errors[:, 1:] = np.nan_to_num(outputs[:, 1:] - samples.steps) * REFINEMENT_WEIGHT
        pulls, active = errors @ self._head[:learned].T * masks[:, :learned], features[:, :learned] > 0
        upper = []
        if kernel.upper:
            pooled = kernel.pooled_maps(maps, features)
            upper_pulls = (pulls[:, lower:] * active[:, lower:]).reshape(-1, kernel.upper)
            upper = [unfold(pooled).T @ upper_pulls, upper_pulls.sum(0)]
            pulls[:, :lower] += _pull_pooled(pooled.shape, upper_pulls, kernel.upper_atoms_)
        atoms, offsets = _pull_atoms(maps, winners, pulls[:, :lower] * active[:, :lower], kernel.atoms)
        return [np.ascontiguousarray(atoms.T), offsets, (errors.T @ seen).T.copy(), errors.sum(0), *upper]


def _pull_pooled(shape: tuple[int, ...], pulls: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """Hand the second layer's gradients down to the framed maps of this shape, and drop the frame."""
    count, rows, columns, channels = shape
    framed = np.zeros((count, rows, columns, pulls.shape[1]), np.float32)
    framed[:, 1:-1, 1:-1] = pulls.reshape(count, rows - 2, columns - 2, -1)
    turned = atoms.reshape(SIDE * SIDE, channels, -1)[::-1].transpose(0, 2, 1).reshape(-1, channels)
    return (unfold(framed) @ turned).reshape(count, -1)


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
def _pull_atoms(
    maps: np.ndarray, winners: np.ndarray, pulls: np.ndarray, atoms: int
) -> tuple[np.ndarray, np.ndarray]:
    """Hand each pooled feature's gradient to its atom and offset, by way of the patch that won the pool."""
    run, line = SIDE * CHANNELS, maps.shape[2] * CHANNELS
    gradient, offsets = aligned_zeros(atoms * PATCH_LENGTH), np.zeros(atoms, np.float32)
    for n in range(len(maps)):
        cells = maps[n]
        for atom in range(atoms):
            for feature in range(atom, pulls.shape[1], atoms):
                pull = pulls[n, feature]
                if pull:
                    offsets[atom] += pull
                    for dy in range(SIDE):
                        source, target = winners[n, feature] + dy * line, atom * PATCH_LENGTH + dy * run
                        for i in range(0, run, 16):
                            step = load16(cells, source + i) * pull
                            store(gradient, target + i, load16(gradient, target + i) + step)
    return gradient.reshape(atoms, PATCH_LENGTH), offsets
