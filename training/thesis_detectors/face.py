"""The model thesis-face: python -m training.thesis_detectors.face DATA VOC2007"""

from pathlib import Path

import numpy as np

from detector.io.dataset import Dataset, LabelledImage
from detector.learning.backgrounds import stock_backgrounds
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
from detector.scanning.sizes import UNLIMITED
from training.thesis_detectors import recipe

SIDE = 19
HEAD = 30
"""The side of the reported box, in the window's pixels. The window runs from the brows to the lips."""

HEAD_IN_CROP = np.array([[1.0, 1.0, 35.0, 35.0]])

CROPS = CropRecipe("equalize+pixels", (SIDE, SIDE), fill=HEAD / SIDE, padded=False, reach=2)
STAGE = StageRecipe(
    CROPS,
    classifier="svm:C=0.001",
    kernel="polynomial:degree=2",
    candidates=20,
    # Pixels forgive little misalignment, so only close copies are positives: those that overlap by 0.88.
    sampling=Sampling((100_000, 100_000), Copies(0, 0, 0), (Copies(2, 0.012, 0.03),), 6, overlaps=(0.3, 1.2)),
    bootstrap=Bootstrap(rounds=8, views=260, stride=4),
    fitted=18_000,
    refit=False,
    rank=170,
    carries=(0.65, *CARRIES),
    second_look=6,
    lowest=-UNLIMITED,
)
RECIPE = Recipe(
    TemplateRecipe(cells=36, poses=3, objects=6_000, views=1_000),
    (STAGE,),
    Augmentation(rotate=9, octaves=(-0.2, 0.2), exposure=0.7, degrade=0.1, grey=0.5),
    folds=25,
    min_size=HEAD,
)


def read_faces(data: Path) -> list[LabelledImage]:
    crops = np.load(data / "caltech-face-crops/train.npz")["images"]
    label, ignored = np.array(["face"]), np.zeros(1, bool)
    return [LabelledImage(crop, str(n), HEAD_IN_CROP, label, ignored) for n, crop in enumerate(crops)]


def read_set(data: Path, voc: Path) -> Dataset:
    # Flat shapes and print equalize to windows that no photo has.
    drawings = [LabelledImage(image, "built-in", background=True) for image in stock_backgrounds()]
    photos = recipe.backgrounds(data / "non-face-scenes") + recipe.photos_without_people(voc)[::4]
    return Dataset(read_faces(data) + photos + 2 * drawings)


if __name__ == "__main__":
    recipe.run("face", read_set, RECIPE)
