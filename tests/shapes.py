"""Small synthetic scenes, and recipes that take seconds."""

from dataclasses import replace

import cv2
import numpy as np

from detector.learning.cells import CellRecipe
from detector.learning.large import LargeRecipe
from detector.learning.options import recipe_for
from detector.learning.recipe import CropRecipe


def quick_recipe(*options, **named):
    """What the options ask for, with fewer samples."""
    recipe = recipe_for(*options, **named)
    proposer = recipe.proposer
    if isinstance(recipe.proposer, CellRecipe):
        proposer = replace(recipe.proposer, channels=24, windows=800, object_sides=(28, 40))
    elif not isinstance(proposer, LargeRecipe):
        proposer = replace(recipe.proposer, cells=25, objects=100, samples=800, rounds=1)
    stages = tuple(map(_quick_stage, recipe.stages))
    return replace(recipe, proposer=proposer, stages=stages, views=24, try_turns=False)


def _quick_stage(stage):
    smaller = {None: "shared:centres=150", "nystroem": "nystroem:centres=60:components=16"}
    features = stage.features
    if getattr(features, "features", None) == CropRecipe.features:
        features = replace(features, features="patches:atoms=16:keep=true:pad=false")
    return replace(
        stage,
        features=features,
        classifier=smaller.get(stage.classifier, stage.classifier),
        candidates=min(stage.candidates, 20) if isinstance(features, CropRecipe) else stage.candidates,
        sampling=replace(stage.sampling, samples=(1200, 1200)),
    )


def draw_ring(image, box, colour):
    x0, y0, x1, y1 = box
    thickness = max((y1 - y0) // 6, 1)
    axes = ((x1 - x0 - thickness) // 2, (y1 - y0 - thickness) // 2)
    cv2.ellipse(image, ((x0 + x1) // 2, (y0 + y1) // 2), axes, 0, 0, 360, colour, thickness, cv2.LINE_AA)


def draw_cross(image, box, colour):
    x0, y0, x1, y1 = box
    for start, end in (((x0, y0), (x1, y1)), ((x0, y1), (x1, y0))):
        cv2.line(image, start, end, colour, max((y1 - y0) // 8, 1), cv2.LINE_AA)


DRAW = {"ring": draw_ring, "cross": draw_cross}


def scene(seed, labels=("ring", "ring"), heights=(26, 44), aspect=1.0):
    """An RGB image with clutter and one object for each label, with their xyxy boxes and the labels."""
    random = np.random.default_rng(seed)
    slot, height = int(heights[1] * aspect) + 24, max(2 * heights[1], 48)
    image = cv2.resize(random.integers(40, 120, (6, 8, 3), np.uint8), (slot * max(len(labels), 1), height))
    for _ in range(3):
        start, end = random.integers(0, image.shape[1::-1], (2, 2)).tolist()
        cv2.line(image, start, end, random.integers(0, 160, 3).tolist(), 1, cv2.LINE_AA)
    boxes = []
    for index, label in enumerate(labels):
        tall = int(random.integers(heights[0], heights[1] + 1))
        wide = int(tall * aspect)
        left, top = (
            index * slot + int(random.integers(4, slot - wide - 4)),
            int(random.integers(4, height - tall - 4)),
        )
        boxes.append((left, top, left + wide, top + tall))
        DRAW[label](image, boxes[-1], random.integers(190, 256, 3).tolist())
    return image, np.array(boxes, float).reshape(-1, 4), list(labels)


def scenes(count, first_seed=0, **options):
    return [scene(first_seed + index, **options) for index in range(count)]
