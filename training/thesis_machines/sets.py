"""The data sets, as training and test splits."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from detector.machines.splits import validation_split

RAETSCH_FILES = {"breast": "breast_cancer", "thyroid": "thyroid", "diabetes": "diabetis", "heart": "heart"}
USPS_TRAINING_SIZE = 791


class Split(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray


def raetsch_splits(data: Path, name: str, count: int) -> list[Split]:
    with np.load(data / "raetsch" / f"{RAETSCH_FILES[name]}.npz") as arrays:
        x, y, trains, tests = (arrays[key] for key in ("x", "y", "train", "test"))
    return [Split(x[a], y[a], x[b], y[b]) for a, b in zip(trains[:count], tests[:count], strict=True)]


def usps_splits(data: Path, count: int) -> list[Split]:
    """Digits 0 to 4 against 5 to 9: random training digits, and always the whole test split."""
    with np.load(data / "usps" / "usps.npz") as arrays:
        x, y = _pixels(arrays["x_train"]), np.where(arrays["y_train"] < 5, 1, -1)
        test = _pixels(arrays["x_test"]), np.where(arrays["y_test"] < 5, 1, -1)
    draws = (np.random.default_rng(seed).permutation(len(x))[:USPS_TRAINING_SIZE] for seed in range(count))
    return [Split(x[rows], y[rows], *test) for rows in draws]


def face_split(data: Path) -> tuple[Split, np.ndarray, np.ndarray]:
    """The training patches divided 70/30, and the set's own test patches with their labels."""
    with np.load(data / "cbcl-faces" / "train.npz") as arrays:
        x, y = _pixels(arrays["images"]), arrays["labels"]
    held = validation_split(y, np.random.default_rng(0))
    with np.load(data / "cbcl-faces" / "test.npz") as arrays:
        return Split(x[~held], y[~held], x[held], y[held]), _pixels(arrays["images"]), arrays["labels"]


def _pixels(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1) / np.float32(255)
