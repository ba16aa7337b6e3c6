"""Reading CVAT's XML 1.1, for images and for video frames."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from detector.io.labels.draft import (
    Draft,
    DraftBox,
    DraftImage,
    Edges,
    around_ellipse,
    around_points,
    around_turned,
    from_corner_and_size,
    from_corners,
    recorded_size,
)
from detector.io.labels.values import flag, identifier, number, quote, text

_NOT_GEOMETRY = ("label", "source", "occluded", "z_order", "outside", "keyframe", "rle")
_IGNORE_ATTRIBUTES = ("difficult", "ignore", "iscrowd", "is_crowd")


def read_cvat(root: Element, path: Path) -> Draft | None:
    if root.tag != "annotations":
        return None
    images = [
        DraftImage(
            [text(image.get("name"))],
            [_box(shape, shape.get("label")) for shape in image if shape.tag != "tag"],
            size=recorded_size(image.get("width"), image.get("height")),
        )
        for image in root.findall("image")
    ]
    return Draft(path, "CVAT XML", images + _frames(root))


def _frames(root: Element) -> list[DraftImage]:
    """The frames that tracks pass through, under the names that CVAT exports them with."""
    size = recorded_size(root.findtext(".//original_size/width"), root.findtext(".//original_size/height"))
    frames: dict[str, DraftImage] = {}
    for track in root.findall("track"):
        for shape in track:
            name = f"frame_{identifier(shape.get('frame')):0>6}"
            frame = frames.setdefault(name, DraftImage([name], size=size))
            if not flag(shape.get("outside")):
                frame.boxes.append(_box(shape, track.get("label")))
    return [frames[name] for name in sorted(frames)]


def _box(shape: Element, label: str | None) -> DraftBox:
    geometry = {name: value for name, value in shape.attrib.items() if name not in _NOT_GEOMETRY}
    marks = [
        mark for mark in shape.findall("attribute") if text(mark.get("name")).lower() in _IGNORE_ATTRIBUTES
    ]
    return DraftBox(text(label), _edges(shape), quote(geometry), any(flag(mark.text) for mark in marks))


def _edges(shape: Element) -> Edges:
    degrees = number(shape.get("rotation", "0"))
    if shape.tag == "box":
        left, top, right, bottom = edges = from_corners(
            [shape.get(name) for name in ("xtl", "ytl", "xbr", "ybr")]
        )
        return around_turned(edges, ((left + right) / 2, (top + bottom) / 2), degrees)
    if shape.tag == "ellipse":
        x, y, across, down = (number(shape.get(name)) for name in ("cx", "cy", "rx", "ry"))
        return around_ellipse((x, y), (across, down), math.radians(degrees))
    if shape.tag == "mask":
        return from_corner_and_size([shape.get(name) for name in ("left", "top", "width", "height")])
    values = shape.get("points", "").replace(";", ",").split(",")
    return around_points(values[::2], values[1::2])
