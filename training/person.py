"""The shipped person model: python -m training.person DATA EXTRA."""

import dataclasses
from pathlib import Path

import numpy as np

from detector.io.dataset import LabelledImage
from detector.io.labels.reading import read_dataset
from detector.learning.plan import Augmentation, Plan, StagePlan
from detector.scanning import boxes as geometry
from training import recipe

ASPECT = 0.41
"""Every box gets this width for its height, as in the Caltech protocol, since a stride widens an outline."""

SMALLEST_PERSON = 56

PLAN = Plan(
    augmentation=Augmentation(rotate=5, pixels=1_500_000, shrink=0.4, degrade=0.3, grey=0.15, cut=0.05),
    template_cells=65,
    template_margin=1.0,
    poses=1,
    levels_per_octave=4,
    objects=5_000,
    template_views=1_000,
    template_samples=16_000,
    stage_views=5_500,
    candidates=110,
    stages=(
        StagePlan(
            "patches:atoms=32:keep=true:pad=false",
            cells=65,
            margin=1.0,
            samples=100_000,
            rounds=1,
            epochs=4,
            cost=1.0,
            passes=1,
            survivors=20,
        ),
        StagePlan(
            "patches:atoms=96:upper=64:pad=false",
            cells=150,
            samples=60_000,
            rounds=4,
            epochs=2,
            cost=1.0,
            passes=2,
            survivors=5,
        ),
    ),
    min_size=64,
    crowds=False,
    held_out=0.08,
    refit=False,
    cache_bytes=4 * 2**30,
)


def read_sets(data: Path, extra: Path) -> recipe.Sets:
    return {
        "inria-person": _people(extra / "inria-people", partial=False),
        "coco-people": _people(extra / "coco-people", partial=False),
        "fashion-people": _people(extra / "fashion-people", partial=True)[::3],  # they are much alike
        "person-free-scenes": recipe.backgrounds(data / "person-free-scenes"),
        "house-backgrounds": recipe.backgrounds(extra / "house-backgrounds", every=4),
    }


def _people(folder: Path, partial: bool) -> list[LabelledImage]:
    images = []
    for image in read_dataset(folder / "annotations.json").images:
        heights = geometry.sizes(image.xyxy)[:, 1:]
        ignored = image.ignored | (heights[:, 0] < SMALLEST_PERSON)
        standard = geometry.around(geometry.centres(image.xyxy), heights * (ASPECT, 1))
        boxes = np.where(ignored[:, None], image.xyxy, standard)
        images.append(dataclasses.replace(image, xyxy=boxes, ignored=ignored, partial=partial))
    return images


if __name__ == "__main__":
    recipe.run("person", read_sets, PLAN)
