"""The model thesis-face: python -m training.thesis_detectors.face DATA VOC2007"""

from pathlib import Path

import numpy as np

from detector.io.dataset import Dataset, LabelledImage
from detector.learning.backgrounds import stock_backgrounds
from detector.learning.plan import Augmentation, Bootstrap, Copies, Plan, Recipe, StagePlan
from training.thesis_detectors import recipe

SIDE = 19
HEAD = 30
"""The side of the reported box, in the window's pixels. The window runs from the brows to the lips."""

HEAD_IN_CROP = np.array([[1.5, 2.5, 34.5, 35.5]])

STAGE = StagePlan(
    "equalize+pixels",
    "svm:C=0.0005",
    "polynomial:degree=2",
    size=(SIDE, SIDE),
    fill=HEAD / SIDE,
    padded=False,
    # Pixels forgive little misalignment, so only close copies are positives.
    recipe=Recipe(
        0.65,
        Copies(0.55, 0.018, 0.04),
        Copies(0.3, 0.07, 0.1),
        0.15,
        anywhere=0.3,
        in_partial=0.05,
        positive_overlap=0.86,
    ),
    samples=18_000,
    rounds=1,
    bootstrap=Bootstrap(rounds=10, views=130, stride=4),
    fitted=20_000,
    rank=140,
    carry=0.15,
    survivors=60,
)
PLAN = Plan(
    augmentation=Augmentation(rotate=12, pixels=100_000, shrink=0.4, degrade=0.3, grey=0.5),
    template_cells=36,
    poses=2,
    objects=6_000,
    template_views=1_400,
    template_samples=8_000,
    stage_views=7_000,
    candidates=250,
    stages=(STAGE,),
    min_size=HEAD,
    held_out=0.04,
    refit=False,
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
    recipe.run("face", read_set, PLAN)
