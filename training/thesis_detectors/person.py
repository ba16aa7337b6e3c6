"""The model thesis-person: python -m training.thesis_detectors.person DATA VOC2007"""

import dataclasses
from pathlib import Path

from detector.features.maps import HaarResponses
from detector.io.dataset import Dataset
from detector.io.labels.reading import read_dataset
from detector.learning.options import CARRIES
from detector.learning.recipe import (
    Augmentation,
    Bootstrap,
    Copies,
    CropRecipe,
    Recipe,
    Sampling,
    StageRecipe,
)
from detector.learning.templates import TemplateRecipe
from detector.scanning import boxes as geometry
from detector.scanning.sizes import UNLIMITED
from training.thesis_detectors import recipe

HEIGHT = 96
"""A person's height in the 64×128 window."""

ASPECT = 0.41
"""Every box gets this width for its height, as in the Caltech protocol, since a stride widens an outline."""

STAGE = StageRecipe(
    CropRecipe(
        "haar:magnitude=true+normalize", (64, 128), (ASPECT * HEIGHT / 64, HEIGHT / 128), padded=False
    ),
    classifier="svm:C=0.02",
    kernel="polynomial:degree=2",
    candidates=700,
    sampling=Sampling(
        (11_000, 11_000), Copies(0, 0, 0), (Copies(3, 0.03, 0.06), Copies(1, 0.2, 0.4)), overlaps=(0.3, 0.95)
    ),
    bootstrap=Bootstrap(rounds=5, views=120, stride=12),
    fitted=9_000,
    refit=False,
    rank=300,
    carries=tuple(sorted(CARRIES)),
    second_look=30,
    lowest=-UNLIMITED,
)
RECIPE = Recipe(
    TemplateRecipe(
        HaarResponses(support=32),
        select=48,
        cells=ASPECT * HEIGHT**2 / 16,
        margin=0,
        poses=1,
        objects=1_200,
        views=800,
        samples=3_000,
    ),
    (STAGE,),
    Augmentation(rotate=4, octaves=(-0.2, 0.2), degrade=0.1, grey=0.1),
    folds=10,
    min_size=HEIGHT,
)


def read_set(data: Path, voc: Path) -> Dataset:
    people = []
    for image in read_dataset(data / "inria-person/train/annotations.json").images:
        boxes = geometry.around(geometry.centres(image.xyxy), geometry.sizes(image.xyxy)[:, 1:] * (ASPECT, 1))
        people.append(dataclasses.replace(image, xyxy=boxes, partial=True))  # many people have no box
    photos = recipe.backgrounds(data / "person-free-scenes") + recipe.photos_without_people(voc)[::4]
    return Dataset(people + photos)


if __name__ == "__main__":
    recipe.run("person", read_set, RECIPE)
