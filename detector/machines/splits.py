"""Seeded ways to draw and to divide examples. Unlike scikit-learn's, they accept the tiniest classes."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

_HELD_OUT_SHARE = 0.3


def draw_seeds(random_state: Any, count: int) -> list[int]:
    return check_random_state(random_state).randint(2**31 - 1, size=count).tolist()


def draw_evenly(signs: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """Up to `count` sorted rows, half from each class as far as the rarer one goes."""
    rare, common = sorted((np.flatnonzero(signs > 0), np.flatnonzero(signs < 0)), key=len)
    rare = generator.permutation(rare)[: count // 2]
    return np.sort(np.concatenate([rare, generator.permutation(common)[: count - len(rare)]]))


def validation_split(y: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """A mask that holds out 30% of each class."""
    held = np.zeros(len(y), bool)
    for label in np.unique(y):
        rows = generator.permutation(np.flatnonzero(y == label))
        held[rows[: round(_HELD_OUT_SHARE * len(rows))]] = True
    return held


def stratified_folds(y: np.ndarray, folds: int, generator: np.random.Generator) -> list[np.ndarray]:
    """A mask for each fold, with each class dealt out evenly."""
    shuffled = generator.permutation(len(y))
    fold_of = np.empty(len(y), int)
    fold_of[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(y)) % folds
    return [fold_of == fold for fold in range(min(folds, len(y)))]
