"""Reading and writing `workbench.json`, which is COCO with a few more fields, and the files beside it."""

import itertools
import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from detector.base.errors import DetectorError
from detector.io.atomic import write_atomically
from detector.io.labels.draft import DraftImage
from detector.io.labels.formats.coco import read_coco
from detector.io.labels.values import fields, identifier, records, text
from detector.io.labels.workbench import PhotoMark, edit_time
from detector.web.class_list import ClassList
from detector.web.entries import Box, Entry, Labels, digest, identified
from detector.web.places import Places

_LAYOUT = (
    b'{"info": {},\n"workbench": %s,\n"categories": %s,\n"images": [\n%s\n],\n"annotations": [\n%s\n]}\n'
)


class Encoder:
    """Makes the file's bytes. It keeps each image's part of them, so that an edit encodes only that image."""

    def __init__(self) -> None:
        self._categories: dict[str, int] = {}
        self._parts: dict[str, tuple[Entry, bytes, bytes]] = {}
        self._image_ids: dict[str, int] = defaultdict(itertools.count(1).__next__)
        self._box_ids = itertools.count(1)  # pycocotools takes an id of 0 for no match

    def encode(self, entries: Mapping[str, Entry], classes: ClassList) -> bytes:
        categories = {kind: number for number, kind in enumerate(classes.names, 1)}
        listed = [
            {"id": number, "name": classes.names[kind], "key": kind} for kind, number in categories.items()
        ]
        if not self._categories.items() <= categories.items():
            self._parts.clear()
        self._categories = categories
        parts = [self._part(name, entry) for name, entry in entries.items()]
        return _LAYOUT % (
            _encode({"renamed": classes.retired}),
            _encode(listed),
            b",\n".join([image for _, image, _ in parts]),
            b",\n".join([boxes for _, _, boxes in parts if boxes]),
        )

    def _part(self, name: str, entry: Entry) -> tuple[Entry, bytes, bytes]:
        part = self._parts.get(name)
        if part is None or part[0] is not entry:
            image_id = self._image_ids[name]
            boxes = [self._annotation(box, image_id) for box in entry.labels.boxes]
            image = _image_record(image_id, name, entry)
            part = self._parts[name] = entry, _encode(image), _encode(boxes)[1:-1]
        return part

    def _annotation(self, box: Box, image_id: int) -> dict[str, Any]:
        left, top, right, bottom = box.xyxy
        width, height = round(right - left, 2), round(bottom - top, 2)
        return {
            "id": next(self._box_ids),
            "image_id": image_id,
            "category_id": self._categories[box.label],
            "bbox": [left, top, width, height],
            "area": round(width * height, 4),
            "iscrowd": int(box.ignored),
            "key": box.id,
        } | ({"difficult": True} if box.difficult else {})


def _image_record(image_id: int, name: str, entry: Entry) -> dict[str, Any]:
    width, height = entry.size or (0, 0)
    record: dict[str, Any] = {"id": image_id, "file_name": name, "width": width, "height": height}
    record |= {key: True for key in ("background", "crop") if getattr(entry, key)}
    record |= {} if entry.labels.done else {"done": False}
    photo = {key: value for key, value in entry.photo._asdict().items() if value != ""} if entry.photo else {}
    history = {key: value for key in ("inherited", "edited") if (value := getattr(entry, key))}
    return record | {"workbench": {"imported": entry.imported, **history, **photo}}


def _encode(content: object) -> bytes:
    return json.dumps(content).encode()


def read_labels(places: Places) -> tuple[dict[str, Entry], ClassList]:
    """Unlike `read_dataset` this skips nothing: the next edit would erase whatever was left out."""
    path, rejected, entries = places.labels, _read_rejected(places), {}
    try:
        document = fields(json.loads(path.read_bytes()))
        draft = read_coco(document, path)
        if draft is None or draft.problems:
            raise ValueError(draft.problems[0].removeprefix(f"{path}: ") if draft else "it is not COCO")
        if draft.predicted:
            raise ValueError("it holds a model's detections")
        classes, keys = _classes(document), defaultdict(list)
        ids = {name: kind for kind, name in classes.names.items()}
        for annotation in records(document.get("annotations")):
            keys[identifier(annotation.get("image_id"))].append(text(annotation.get("key")))
        for image, record in zip(draft.images, records(document["images"]), strict=True):
            name = record.get("file_name")  # as written: the reader strips spaces, which a name may have
            if not isinstance(name, str) or name in entries or image.size is None:
                raise ValueError(f"the image {name!r} is listed twice, or has no name or no size")
            entries[name] = _entry(image, keys[identifier(record.get("id"))], ids, rejected.get(name, ()))
    except FileNotFoundError:
        return {}, ClassList()
    except (OSError, ValueError, RecursionError) as error:
        raise DetectorError(
            f"Cannot use {path}: {_cause(error)}. Mend it or move it away; it was not changed."
        ) from error
    return entries, classes


def _classes(document: dict[str, Any]) -> ClassList:
    """A category without a `key` has its name for an id."""
    classes = ClassList(retired=fields(document.get("workbench")).get("renamed", {}))
    for kind in records(document.get("categories")):
        if (name := text(kind.get("name"))) and classes.called(name) is None:
            key = text(kind.get("key")) or name
            classes = classes.naming([name]) if key in classes.names else classes.having(key, name)
    return classes


def _entry(image: DraftImage, keys: list[str], ids: Mapping[str, str], rejected: tuple[Box, ...]) -> Entry:
    for box in image.boxes:
        if box.label not in ids:
            raise ValueError("a box has no class")
    boxes = identified(
        {
            "id": key,
            "label": ids[box.label],
            "xyxy": box.edges,
            "ignored": box.ignored,
            "difficult": box.difficult,
        }
        for key, box in zip(keys, image.boxes, strict=True)
    )
    return Entry(
        Labels(boxes=boxes, done=not image.partial, rejected=rejected),
        image.size and (int(image.size[0]), int(image.size[1])),
        image.background,
        image.crop,
        PhotoMark.recorded(image.workbench),
        image.workbench.get("imported") is True,
        image.workbench.get("inherited", image.workbench.get("imported") and not edit_time(image)) is True,
        edit_time(image),
    )


def _cause(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error).rstrip(".")
    return (
        "a box has no class, width or height" if error.title == "Box" else "its renamed classes are garbled"
    )


def write_rejected(places: Places, entries: Mapping[str, Entry]) -> None:
    """They have a file of their own, where no reader of COCO can take them for labels."""
    rejected = {name: entry.shown["rejected"] for name, entry in entries.items() if entry.labels.rejected}
    write_atomically(places.rejected, _encode(rejected))


def _read_rejected(places: Places) -> dict[str, tuple[Box, ...]]:
    try:
        return {name: identified(boxes) for name, boxes in json.loads(places.rejected.read_bytes()).items()}
    except (OSError, ValueError, TypeError, LookupError, AttributeError):
        return {}  # at worst some proposals come back


def write_replaced(places: Places, name: str, entry: Entry, classes: ClassList) -> None:
    """Keep the labels of a photo whose name another has taken, as a label file of their own."""
    content = Encoder().encode({name: entry}, classes)
    write_atomically(places.replaced / f"{digest(content)}.json", content)


class Retired(BaseModel):
    """What undoing the removal or merging of a class needs: its name, its place, and its boxes by image."""

    name: str
    place: int
    boxes: dict[str, list[Box]]


def write_retired(places: Places, kind: str, retired: Retired) -> None:
    write_atomically(places.retired / f"{digest(kind)}.json", _encode(retired.model_dump()))


def read_retired(places: Places, kind: str) -> Retired:
    path = places.retired / f"{digest(kind)}.json"
    try:
        return Retired.model_validate(json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise DetectorError(
            f"The class cannot be brought back, since {path} is missing or damaged."
        ) from error
