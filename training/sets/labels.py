"""Turning each collection's own labels into boxes to learn from and boxes to ignore."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import loadmat

from training.sets.files import Annotation, annotation

# Rows of COCO's 17 keypoints, whose columns are x, y and a state: 0 unlabelled, 1 hidden, 2 visible.
FEATURES, HEAD, BODY = slice(0, 3), slice(0, 5), slice(5, 17)
SHOULDERS, HIPS, KNEES, ANKLES = slice(5, 7), slice(11, 13), slice(13, 15), slice(15, 17)
SMALLEST_PERSON = 50
CONFIRMED_FACE = 0.6  # the score that is enough where the set's own labels agree


@dataclass(frozen=True)
class Person:
    box: np.ndarray
    keypoints: np.ndarray

    def points(self, part: slice, *, visible: bool = False) -> np.ndarray:
        rows = self.keypoints[part]
        return rows[rows[:, 2] >= (2 if visible else 1), :2]


def _yolo_rows(file: Path) -> list[np.ndarray]:
    return [np.array(line.split()[1:], float) for line in file.read_text().splitlines() if line.strip()]


def read_coco_people(photo: Path, keypoint_folder: Path) -> list[Person]:
    """Join the YOLO file of all boxes to the YOLO pose file, which omits people without keypoints."""
    with Image.open(photo) as image:
        size = np.array(image.size)
    name = f"{photo.stem}.txt"
    poses = _yolo_rows(keypoint_folder / name) if (keypoint_folder / name).exists() else []
    people = []
    for row in _yolo_rows(photo.parents[2] / "labels" / photo.parent.name / name):
        pose = next((pose[4:] for pose in poses if np.allclose(pose[:4], row, atol=1e-4)), np.zeros(51))
        box = np.concatenate([(row[:2] - row[2:] / 2) * size, row[2:] * size])
        people.append(Person(box, pose.reshape(17, 3) * [*size, 1]))
    return people


def _stands_whole(person: Person, image_height: int) -> bool:
    _, top, width, height = person.box
    joints = [person.points(part) for part in (SHOULDERS, HIPS, KNEES, ANKLES)]
    if height < SMALLEST_PERSON or width > 0.8 * height or not all(len(points) for points in joints):
        return False
    shoulder, hip, knee, ankle = ((points.mean(axis=0) - [0, top]) / height for points in joints)
    uncut = top > 1 and top + height < image_height - 1
    in_view = len(person.points(BODY, visible=True)) >= 6 and len(person.points(ANKLES, visible=True)) > 0
    head_to_feet = 0.08 < shoulder[1] < 0.36 and ankle[1] > 0.78
    straight_back = abs(hip[0] - shoulder[0]) < 0.55 * (hip[1] - shoulder[1])
    straight_legs = knee[1] - hip[1] > 0.14 and ankle[1] - knee[1] > 0.11
    return bool(uncut and in_view and head_to_feet and straight_back and straight_legs)


def coco_people(photo: Path, people: list[Person]) -> list[Annotation]:
    """Every person, marked to ignore unless upright and visible from head to feet."""
    with Image.open(photo) as image:
        return [annotation(person.box, ignore=not _stands_whole(person, image.height)) for person in people]


def _inside(points: np.ndarray, box: np.ndarray) -> bool:
    return bool(((points >= box[:2]) & (points <= box[:2] + box[2:])).all(axis=1).any())


def coco_faces(found: list[Annotation], people: list[Person]) -> list[Annotation]:
    """Check a network's faces against the labelled people, and mark the heads that it missed to ignore."""
    boxes = [np.array(face["bbox"]) for face in found]
    faces = []
    for face, box in zip(found, boxes, strict=True):
        on_person = any(_inside((box[:2] + box[2:] / 2)[None], person.box) for person in people)
        confirmed = any(_inside(person.points(FEATURES, visible=True), box) for person in people)
        sure = face["score"] >= CONFIRMED_FACE if confirmed else on_person and not face["iscrowd"]
        faces.append({**face, "iscrowd": int(not sure)})
    for person in people:
        head = person.points(HEAD)
        if len(person.points(FEATURES)) and not any(_inside(head, box) for box in boxes):
            side = max(2 * np.ptp(head, axis=0).max(), 0.2 * person.box[2:].max())
            faces.append(annotation([*(head.mean(axis=0) - side / 2), side, side], ignore=True))
    return faces


def read_boxes(folder: Path) -> dict[Path, list[np.ndarray]]:
    """The boxes of each photo in the folder's COCO file."""
    coco = json.loads((folder / "annotations.json").read_text())
    paths = {image["id"]: folder / image["file_name"] for image in coco["images"]}
    boxes: dict[Path, list[np.ndarray]] = {path: [] for path in paths.values()}
    for entry in coco["annotations"]:
        boxes[paths[entry["image_id"]]].append(np.array(entry["bbox"]))
    return boxes


def _overlap(a: np.ndarray, b: np.ndarray) -> float:
    shared = (np.minimum(a[:2] + a[2:], b[:2] + b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return float(shared / (a[2:].prod() + b[2:].prod() - shared))


def matched_faces(found: list[Annotation], boxes: list[np.ndarray]) -> list[Annotation]:
    """Give a network's faces the set's own box as source_bbox, and mark the boxes it missed to ignore."""
    unmatched, faces = list(found), []
    for box in boxes:
        overlaps = [_overlap(np.array(face["bbox"]), box) for face in unmatched]
        if max(overlaps, default=0) > 0.35:
            face = unmatched.pop(int(np.argmax(overlaps)))
            faces.append(
                {**face, "iscrowd": int(face["score"] < CONFIRMED_FACE), "source_bbox": box.tolist()}
            )
        else:
            faces.append(annotation(box, ignore=True))
    return faces + unmatched


def fashion_people(root: Path, paths: list[Path]) -> dict[Path, list[Annotation]]:
    """The subject of each Clothing Co-Parsing photo that has a mask, leaving out what they carry."""
    names = [str(name[0]) for name in loadmat(root / "label_list.mat")["label_list"][0]]
    is_body = ~np.isin(names, ["null", "bag", "purse", "wallet", "accessories"])
    labelled = {}
    for path in paths:
        file = root / "annotations" / "pixel-level" / f"{path.stem}.mat"
        if not file.exists():
            continue
        mask = is_body[loadmat(file)["groundtruth"]]
        # A few stray pixels must not stretch the box.
        columns, rows = (np.flatnonzero(mask.sum(axis=axis) > 3) for axis in (0, 1))
        if not (len(columns) and len(rows)):
            continue
        left, right, top, bottom = columns[0], columns[-1], rows[0], rows[-1]
        width, height = right - left + 1, bottom - top + 1
        whole = top > 0 and bottom < len(mask) - 1 and width < 0.6 * height
        labelled[path] = [annotation([left, top, width, height], ignore=not whole)]
    return labelled


def with_bystanders(labelled: list[np.ndarray], possible: list[Annotation]) -> list[Annotation]:
    """The labelled people, and boxes to ignore wherever a network saw someone else."""

    def is_labelled(box: np.ndarray) -> bool:
        areas = [box[2:].prod() + person[2:].prod() for person in labelled]
        overlaps = [_overlap(box, person) for person in labelled]
        inside = [o * area / (1 + o) / box[2:].prod() for o, area in zip(overlaps, areas, strict=True)]
        return max(overlaps, default=0) > 0.5 or max(inside, default=0) > 0.8

    bystanders = [entry for entry in possible if not is_labelled(np.array(entry["bbox"]))]
    return [annotation(box, ignore=False) for box in labelled] + bystanders
