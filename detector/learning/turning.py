"""Whether full turns help, by validation."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from detector.base.progress import Report, part_of
from detector.learning.calibration import Figures, mean_ap
from detector.learning.learner import Learner
from detector.learning.recipe import Recipe
from detector.learning.scenes import Scene

TRIAL_SCENES = 20
"""Turns are tried on the first scenes with objects. That bounds the time, and keeps the verdict."""

CLEAR_GAIN = 0.04
"""In AP. Turns must gain this much, and also as much as one more object found."""

_gains: dict[bytes, float] = {}


def gain_from_turns(learner: Learner, figures: Figures, report: Report) -> float:
    """In held-out AP, over the learner's own `figures`; 0 unless turns clearly help."""
    first = sorted(learner.scenes, key=lambda scene: not len(scene.objects))[:TRIAL_SCENES]
    recipe, needed = learner.recipe, CLEAR_GAIN + 1 / sum(len(scene.objects) for scene in first)
    if mean_ap(figures) + needed >= 1:
        return 0
    if (key := _fingerprint(first, recipe)) not in _gains:
        if len(first) < len(learner.scenes):
            figures = Learner(first, learner.labels, recipe).learn(part_of(report, 0, 0.5))[1]
        gain = 0.0
        if mean_ap(figures) + needed < 1:
            turned = replace(
                recipe, augmentation=replace(recipe.augmentation, rotate=180), views=recipe.views * 3 // 4
            )
            gain = mean_ap(
                Learner(first, learner.labels, turned).learn(part_of(report, 0.5, 1))[1]
            ) - mean_ap(figures)
        _gains[key] = gain * (gain > needed)
    return _gains[key]


def _fingerprint(scenes: Sequence[Scene], recipe: Recipe) -> bytes:
    digest = hashlib.sha256(repr(recipe).encode())
    for scene in scenes:
        digest.update(repr((scene.width, scene.height, scene.partial, scene.background)).encode())
        for array in (scene.read(), scene.objects, scene.classes, scene.ignored, scene.others):
            digest.update(array.tobytes() + b"|")
    return digest.digest()
