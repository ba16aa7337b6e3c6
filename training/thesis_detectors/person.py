"""The model thesis-person: python -m training.thesis_detectors.person DATA VOC2007"""

import dataclasses
from pathlib import Path

from detector.features.maps import HaarResponses
from detector.io.dataset import Dataset
from detector.io.labels.reading import read_dataset
from detector.learning.plan import Augmentation, Bootstrap, Copies, Plan, Recipe, StagePlan
from detector.scanning import boxes as geometry
from training.thesis_detectors import recipe

HEIGHT = 96
"""A person's height in the 64×128 window."""

ASPECT = 0.41
"""Every box gets this width for its height, as in the Caltech protocol, since a stride widens an outline."""

STAGE = StagePlan(
    "haar:magnitude=true+normalize",
    "svm:C=0.02",
    "polynomial:degree=2",
    size=(64, 128),
    fill=(ASPECT * HEIGHT / 64, HEIGHT / 128),
    padded=False,
    recipe=Recipe(
        0.55, Copies(0.55, 0.03, 0.045), Copies(0.2, 0.2, 0.3), 0.25, in_partial=0.1, positive_overlap=0.72
    ),
    samples=5_500,
    rounds=2,
    bootstrap=Bootstrap(rounds=5, views=120, stride=12),
    fitted=9_000,
    rank=300,
    carry=0.0,
    survivors=30,
)
PLAN = Plan(
    augmentation=Augmentation(rotate=4, pixels=200_000, exposure=1, shrink=0.1, degrade=0.1, grey=0.1),
    feature_map=HaarResponses(support=32),
    template_select=48,
    template_cells=ASPECT * HEIGHT**2 / 16,
    template_margin=0,
    poses=1,
    objects=1_200,
    template_views=800,
    template_samples=3_000,
    stage_views=1_100,
    candidates=700,
    stages=(STAGE,),
    min_size=HEIGHT,
    held_out=0.1,
    refit=False,
)


def read_set(data: Path, voc: Path) -> Dataset:
    people = []
    for image in read_dataset(data / "inria-person/train/annotations.json").images:
        boxes = geometry.around(geometry.centres(image.xyxy), geometry.sizes(image.xyxy)[:, 1:] * (ASPECT, 1))
        people.append(dataclasses.replace(image, xyxy=boxes, partial=True))  # many people have no box
    photos = recipe.backgrounds(data / "person-free-scenes") + recipe.photos_without_people(voc)[::4]
    return Dataset(people + photos)


if __name__ == "__main__":
    recipe.run("person", read_set, PLAN)
