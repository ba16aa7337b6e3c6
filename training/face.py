"""The shipped face model: python -m training.face DATA EXTRA."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from detector.io.dataset import LabelledImage
from detector.learning.plan import Augmentation, Plan, StagePlan
from detector.scanning import boxes as geometry
from training import recipe

Face = dict[str, Any]
SMALLEST_HEAD = 27
LEAST_SCORE = 0.75
MOST_ROLL = np.radians(35)

PLAN = Plan(
    augmentation=Augmentation(
        rotate=28, pixels=1_500_000, exposure=2, shrink=0.5, degrade=0.4, grey=0.45, cut=0.1
    ),
    template_cells=24,
    template_margin=0.75,
    poses=3,
    levels_per_octave=3,
    objects=5_000,
    template_views=1_000,
    template_samples=16_000,
    stage_views=5_000,
    candidates=70,
    stages=(
        StagePlan(
            "patches:atoms=32:keep=true:pad=false",
            cells=38,
            margin=0.75,
            samples=100_000,
            rounds=1,
            epochs=4,
            cost=1.0,
            passes=1,
            survivors=10,
        ),
        StagePlan(
            "patches:atoms=96:upper=64:pad=false",
            cells=80,
            samples=60_000,
            rounds=4,
            epochs=3,
            cost=1.0,
            passes=2,
            survivors=3,
        ),
    ),
    min_size=32,
    held_out=0.08,
    refit=False,
    cache_bytes=4 * 2**30,
)


def read_sets(data: Path, extra: Path) -> recipe.Sets:
    fddb = json.loads((extra / "face-scenes-train-yunet.json").read_text())
    to_head = _fit_head_boxes(
        [face for face in fddb["annotations"] if "source_bbox" in face and "score" in face]
    )
    sets = {"face-scenes": _images(fddb, data / "face-scenes/train", to_head)}
    for name in ("coco-faces", "fashion-faces"):
        sets[name] = _images(
            json.loads((extra / name / "annotations.json").read_text()), extra / name, to_head
        )
    sets["fashion-faces"] = sets["fashion-faces"][::2]  # they are much alike
    sets["non-face-scenes"] = recipe.backgrounds(data / "non-face-scenes")
    sets["person-free-scenes"] = [
        image for image in recipe.backgrounds(data / "person-free-scenes") if image.name.startswith("bsds")
    ]
    sets["house-backgrounds"] = recipe.backgrounds(extra / "house-backgrounds", every=4)
    return sets


def _xyxy(xywh: list[float]) -> np.ndarray:
    x, y, width, height = xywh
    return np.array([[x, y, x + width, y + height]])


def _pose(face: Face) -> tuple[float, float]:
    """The roll in radians, and how far the eyes lie off the box's centre line, which shows the yaw."""
    points, (x, _, width, _) = np.reshape(face["landmarks"], (5, 2)), face["bbox"]
    across, down = points[3:].mean(0) - points[:2].mean(0)
    return float(np.arctan2(across, down)), float((points[:, 0].mean() - x) / width - 0.5)


def _describe(face: Face) -> list[float]:
    roll, yaw = _pose(face)
    return [1, np.log(face["bbox"][2] / face["bbox"][3]), roll, abs(roll), yaw, abs(yaw)]


def _fit_head_boxes(faces: list[Face]) -> np.ndarray:
    """The linear map from a model-labelled face to the steps that make its box FDDB's, crown to chin."""
    steps = np.vstack([geometry.steps_between(_xyxy(f["bbox"]), _xyxy(f["source_bbox"])) for f in faces])
    return np.linalg.lstsq(np.array([_describe(face) for face in faces]), steps, rcond=None)[0]


def _head(face: Face, to_head: np.ndarray) -> tuple[np.ndarray, bool]:
    """A face's head box, and whether it is too small, too tilted or too doubtful to learn from."""
    if "source_bbox" in face:
        return _xyxy(face["source_bbox"]), False
    if "landmarks" not in face:
        return _xyxy(face["bbox"]), True
    box = geometry.move(_xyxy(face["bbox"]), np.array([_describe(face)]) @ to_head)
    sound = face["score"] >= LEAST_SCORE and abs(_pose(face)[0]) <= MOST_ROLL
    return box, bool(face["iscrowd"] or not sound or geometry.sizes(box)[0, 1] < SMALLEST_HEAD)


def _images(coco: dict[str, Any], folder: Path, to_head: np.ndarray) -> list[LabelledImage]:
    heads = defaultdict(list)
    for face in coco["annotations"]:
        heads[face["image_id"]].append(_head(face, to_head))
    return [
        LabelledImage(
            folder / entry["file_name"],
            entry["file_name"],
            np.vstack([np.zeros((0, 4)), *(box for box, _ in heads[entry["id"]])]),
            np.full(len(heads[entry["id"]]), "face"),
            np.array([ignored for _, ignored in heads[entry["id"]]], bool),
            size=(entry["width"], entry["height"]),
        )
        for entry in coco["images"]
    ]


if __name__ == "__main__":
    recipe.run("face", read_sets, PLAN)
