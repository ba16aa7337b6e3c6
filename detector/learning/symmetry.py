"""Finding out whether a class has an upright way round. Cells and parts on a table have none."""

import dataclasses

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from detector.base.errors import DetectorError
from detector.features.hog import Hog
from detector.learning.plan import Augmentation
from detector.learning.scenes import Scene
from detector.learning.workers import Workers
from detector.scanning.pyramid import Pyramid

SIDE = 24
LEAST_SCENES, MOST_SCENES, MOST_PER_SCENE = 8, 60, 4
HARD_TO_TELL = 0.85
"""Below this area under the ROC curve, turned objects pass for real ones."""


def with_quarter_turns(augmentation: Augmentation, scenes: list[Scene], workers: Workers) -> Augmentation:
    """Add quarter turns if a classifier can hardly tell the labelled objects from turned copies of them."""
    holders = [scene for scene in scenes if len(scene.objects)]
    if augmentation.quarter_turn is not None or len(holders) < LEAST_SCENES:
        return augmentation
    groups = [
        crops for crops in workers.map(_crops, holders[:: -(-len(holders) // MOST_SCENES)]) if len(crops)
    ]
    if len(groups) < LEAST_SCENES or _turn_detectability(groups) > HARD_TO_TELL:
        return augmentation
    return dataclasses.replace(augmentation, quarter_turn=0.6)


def _crops(scene: Scene) -> np.ndarray:
    try:
        return Pyramid(scene.read()).crops(scene.objects[:MOST_PER_SCENE], SIDE, SIDE)
    except DetectorError:  # the rounds report it
        return np.zeros((0, SIDE, SIDE, 3), np.uint8)


def _turn_detectability(groups: list[np.ndarray]) -> float:
    crops = np.concatenate(groups)
    scene_of = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    features = Hog().transform(np.concatenate([np.rot90(crops, turns, (1, 2)) for turns in range(4)]))
    turned = np.repeat([0, 1, 1, 1], len(crops))
    scores = cross_val_predict(
        RidgeClassifier(10),
        features,
        turned,
        groups=np.tile(scene_of, 4),
        cv=GroupKFold(4),
        method="decision_function",
    )
    return float(roc_auc_score(turned, scores))
