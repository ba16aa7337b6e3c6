"""The training photos, each with the labels that its own set gives it."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from defusedxml import ElementTree

NAMES = """person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant,
stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, backpack,
umbrella, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove,
skateboard, surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple,
sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed,
dining table, toilet, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink,
refrigerator, book, clock, vase, scissors, teddy bear, hair drier, toothbrush,
face""".replace("\n", " ").split(", ")
"""COCO's 80 classes, in its order, and then faces."""

PERSON, FACE = NAMES.index("person"), NAMES.index("face")

VOC_CLASSES = {
    "person": 0, "bicycle": 1, "car": 2, "motorbike": 3, "aeroplane": 4, "bus": 5, "train": 6, "boat": 8,
    "bird": 14, "cat": 15, "dog": 16, "horse": 17, "sheep": 18, "cow": 19, "bottle": 39, "chair": 56,
    "sofa": 57, "pottedplant": 58, "diningtable": 60, "tvmonitor": 62,
}  # fmt: skip
CLASSES = VOC_CLASSES | {"face": FACE, "HaveMask": FACE, "NoMask": FACE}
VALIDATION_ONE_IN = 12

LABELLED = {
    "voc": list(VOC_CLASSES.values()),
    "coco": list(range(FACE)),
    "coco-small": list(range(FACE)),
    "wider": [FACE],
}
"""The classes of which a set labels every object. Teachers supply the others."""

WITH_OWN_FACES = "wider", "mafa"
"""The sets that come with boxes of faces. In the others, every face is the face teacher's."""

BOX, CLASS, IGNORED, LANDMARKS = slice(0, 4), 4, 5, slice(6, 16)
"""The columns of a photo's objects. Landmarks that are not known are NaN."""

CROWD = 2
"""As the value of IGNORED, a region that may hold objects of any size. A 1 marks one doubtful object."""


@dataclass
class Photo:
    """`objects` has a row for each object, in pixels, or in fractions of the sides if `relative`.

    `span` is where the store holds its bytes.
    """

    path: Path
    source: str
    objects: np.ndarray
    relative: bool = False
    span: tuple[int, int] = (0, 0)

    @property
    def held_out(self) -> bool:
        return self.source in LABELLED and zlib.crc32(self.path.stem.encode()) % VALIDATION_ONE_IN == 0


def object_rows(boxes: np.ndarray | list, classes: Any, ignored: Any = False) -> np.ndarray:
    rows = np.full((len(boxes), 16), np.nan, np.float32)
    rows[:, BOX], rows[:, CLASS], rows[:, IGNORED] = np.reshape(boxes, (-1, 4)), classes, ignored
    return rows


def list_photos(raw: Path, data: Path) -> list[Photo]:
    """Every photo once. data/SOURCES.md describes the two folders."""
    unlabelled = {
        "fddb": data.glob("face-scenes/train/images/*"),
        "pets": raw.glob("pets/*/training_set/*/*.jpg"),
        "scenes": raw.glob("scenes/*/*.jpg"),
        "houses": raw.glob("houses/*/*.jpg"),
        "imagenet": raw.glob("imagenet/*.JPEG"),
        "actions": raw.glob("actions/*/*.jpg"),
    }
    photos = [*_voc(raw), *_coco(raw), *_faces(raw), *_inria(data)]
    photos += [
        Photo(path, name, object_rows([], 0)) for name, paths in unlabelled.items() for path in sorted(paths)
    ]
    return list(
        {photo.path.stem[-12:] if photo.relative else photo.path.stem: photo for photo in photos}.values()
    )


def _voc_objects(path: Path) -> np.ndarray:
    items = ElementTree.parse(path).getroot().findall("object")
    boxes = [
        [float(item.findtext(f"bndbox/{key}")) for key in ("xmin", "ymin", "xmax", "ymax")] for item in items
    ]
    classes = [CLASSES[item.findtext("name")] for item in items]
    return object_rows(boxes, classes, [item.findtext("difficult") == "1" for item in items])


def _voc(raw: Path) -> Iterator[Photo]:
    for path in sorted(raw.glob("voc/VOC2007/JPEGImages/*.jpg")):
        objects = _voc_objects(path.parents[1] / "Annotations" / f"{path.stem}.xml")
        objects[:, :2] -= 1
        yield Photo(path, "voc", objects)


def _coco(raw: Path) -> Iterator[Photo]:
    labels = {path.stem: path for path in raw.glob("cocolabels/coco/labels/*/*.txt")}
    for source, pattern in (("coco-small", "coco256/data/*/*.jpg"), ("coco", "cocoval/coco/images/*/*.jpg")):
        for path in sorted(raw.glob(pattern)):
            if path.stem[-12:] in labels:
                rows = np.loadtxt(labels[path.stem[-12:]], ndmin=2)
                boxes = np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2])
                yield Photo(path, source, object_rows(boxes, rows[:, 0]), relative=True)


def _faces(raw: Path) -> Iterator[Photo]:
    """WIDER's photos count only if its training labels list them, which keeps its validation set out."""
    masked = raw / "mask/VOCdevkit/VOC2007"
    for path in sorted(
        [*masked.glob("JPEGImages/*.jpg"), *raw.glob("wider/data/WIDER_train/images/*/*.jpg")]
    ):
        wider = raw / "widerlabels/WIDER_train_annotations" / f"{path.stem}.xml"
        if wider.exists():
            yield Photo(path, "wider", _voc_objects(wider))
        elif path.stem.startswith("test_"):
            yield Photo(path, "mafa", _voc_objects(masked / "Annotations" / f"{path.stem}.xml"))


def _inria(data: Path) -> Iterator[Photo]:
    folder = data / "inria-person/train"
    labels = json.loads((folder / "annotations.json").read_text())
    for image in labels["images"]:
        boxes = np.array([item["bbox"] for item in labels["annotations"] if item["image_id"] == image["id"]])
        boxes[:, 2:] += boxes[:, :2]
        yield Photo(folder / image["file_name"], "inria", object_rows(boxes, PERSON))
