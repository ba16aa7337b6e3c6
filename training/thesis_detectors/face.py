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

HEAD_IN_CROP = np.array([[1.0, 1.0, 35.0, 35.0]])

STAGE = StagePlan(
    "equalize+pixels",
    "svm:C=0.001",
    "polynomial:degree=2",
    size=(SIDE, SIDE),
    fill=HEAD / SIDE,
    padded=False,
    # Pixels forgive little misalignment, so only close copies are positives.
    recipe=Recipe(0.5, Copies(0.95, 0.012, 0.03), anywhere=0.6, in_partial=0.05, positive_overlap=0.88),
    samples=18_000,
    rounds=1,
    bootstrap=Bootstrap(rounds=8, views=260, stride=4),
    fitted=18_000,
    rank=170,
    reach=2,
    carry=0.65,
    survivors=6,
)
PLAN = Plan(
    augmentation=Augmentation(rotate=9, pixels=100_000, exposure=0.7, shrink=0.1, degrade=0.1, grey=0.5),
    template_cells=36,
    poses=3,
    objects=6_000,
    template_views=1_000,
    template_samples=6_000,
    stage_views=7_000,
    candidates=20,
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
