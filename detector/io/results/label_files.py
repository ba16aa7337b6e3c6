"""The formats that have a file for each input: YOLO, Pascal VOC and MOTChallenge."""

import os
import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from detector.io.results.result import LANDMARK_NAMES, Contents, Found, Result
from detector.io.results.whole import seen_from

_NOT_IN_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def yolo_rows(result: Result, contents: Contents, folder: Path, with_landmarks: bool = False) -> bytes:
    """Class, centre and size as fractions of the image. Tools take a further column for something else."""

    def fractions(*points: tuple[float, float]) -> list[str]:
        return [
            f"{min(max(x / result.width, 0), 1):.6f} {min(max(y / result.height, 0), 1):.6f}"
            for x, y in points
        ]

    rows = []
    for found in result.found:
        x, y, width, height = found.box
        cells = [
            str(contents.labels.index(found.label)),
            *fractions((x + width / 2, y + height / 2), (width, height)),
        ]
        if with_landmarks:
            points = [f"{point} 2" for point in fractions(*found.landmarks or ())]
            cells += points or ["0 0 0"] * len(LANDMARK_NAMES)
        rows.append(" ".join(cells) + "\n")
    return "".join(rows).encode()


def voc_document(result: Result, contents: Contents, folder: Path) -> bytes:
    """Corners are whole pixels that count from 1, as most readers of VOC demand."""
    root = Element("annotation")
    name = os.path.basename(result.image)  # noqa: PTH119 - a Path would intern each of a million names
    _add(root, filename=name, path=seen_from(folder.resolve(), result.image))
    _add(SubElement(root, "size"), width=result.width, height=result.height, depth=3)
    for found in result.found:
        _add_object(SubElement(root, "object"), found)
    indent(root)
    return tostring(root, "unicode").encode() + b"\n"


def _add_object(element: Element, found: Found) -> None:
    x, y, width, height = found.box
    left, top = round(x) + 1, round(y) + 1
    right, bottom = max(left, round(x + width)), max(top, round(y + height))
    _add(element, name=found.label, pose="Unspecified", truncated=0, difficult=0, score=found.score)
    _add(SubElement(element, "bndbox"), xmin=left, ymin=top, xmax=right, ymax=bottom)
    if found.track is not None:
        _add(element, trackid=found.track)
    if found.landmarks:
        landmarks = SubElement(element, "landmarks")
        for name, point in zip(LANDMARK_NAMES, found.landmarks, strict=True):
            _add(SubElement(landmarks, name), x=point[0], y=point[1])


def _add(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = _NOT_IN_XML.sub("\ufffd", str(value))


def mot_rows(result: Result, contents: Contents, folder: Path) -> bytes:
    """Frame, id, left, top, width, height and score. Frames and pixels count from 1."""
    rows = []
    for found in result.found:
        x, y, width, height = found.box
        cells = (
            (result.frame or 0) + 1,
            found.track,
            round(x + 1, 2),
            round(y + 1, 2),
            width,
            height,
            found.score,
        )
        rows.append(",".join(str(-1 if cell is None else cell) for cell in cells) + ",-1,-1,-1\n")
    return "".join(rows).encode()
