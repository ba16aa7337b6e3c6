"""Reading CVAT's XML 1.1, for images and for video frames."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from detector.io.labels.draft import (
    IGNORE_ATTRIBUTES,
    Draft,
    DraftBox,
    DraftImage,
    Edges,
    around_ellipse,
    around_points,
    around_turned,
    from_corner_and_size,
    from_corners,
    join_groups,
    recorded_size,
)
from detector.io.labels.parts import part_named
from detector.io.labels.values import flag, identifier, number, quote, text

_NOT_GEOMETRY = ("label", "source", "occluded", "z_order", "outside", "keyframe", "rle")


def read_cvat(root: Element, path: Path) -> Draft | None:
    if root.tag != "annotations":
        return None
    subset = text(root.findtext("meta/*/subset"))  # of a single task or job
    images = [_image(image, text(image.get("subset")) or subset) for image in root.findall("image")]
    labels = root.findall("meta/*/labels/label")
    classes = [
        text(each.findtext("name"))
        for each in labels
        if not each.findtext("parent") and each.findtext("type") != "tag"
    ]
    return Draft(path, "CVAT XML", images + _frames(root, subset), classes=classes)


def _image(image: Element, subset: str) -> DraftImage:
    shapes = [shape for shape in image if shape.tag != "tag"]
    groups = [text(shape.get("group_id")) if shape.tag in ("polygon", "mask") else "" for shape in shapes]
    boxes = join_groups(
        [_box(shape, shape.get("label")) for shape in shapes], [g.lstrip("0") for g in groups]
    )
    size = recorded_size(image.get("width"), image.get("height"))
    return DraftImage(_references(text(image.get("name")), subset), boxes, size, part=part_named([subset]))


def _references(name: str, subset: str) -> list[str]:
    """A project's images are exported to a folder for each subset, where their names may repeat."""
    return [f"images/{subset}/{name}", name] if subset else [name]


def _frames(root: Element, default_subset: str) -> list[DraftImage]:
    """The frames that tracks pass through, under the names that CVAT exports them with."""
    size = recorded_size(root.findtext(".//original_size/width"), root.findtext(".//original_size/height"))
    frames: dict[tuple[str, str], DraftImage] = {}
    for track in root.findall("track"):
        subset = text(track.get("subset")) or default_subset
        for shape in track:
            name = f"frame_{identifier(shape.get('frame')):0>6}"
            frame = frames.setdefault(
                (subset, name), DraftImage(_references(name, subset), size=size, part=part_named([subset]))
            )
            if not flag(shape.get("outside")):
                frame.boxes.append(_box(shape, track.get("label")))
    return [frames[name] for name in sorted(frames)]


def _box(shape: Element, label: str | None) -> DraftBox:
    geometry = {name: value for name, value in shape.attrib.items() if name not in _NOT_GEOMETRY}
    marks = {text(mark.get("name")).lower() for mark in shape.findall("attribute") if flag(mark.text)}
    is_ignored = not marks.isdisjoint(IGNORE_ATTRIBUTES)
    return DraftBox(text(label), _edges(shape), quote(geometry), is_ignored, "difficult" in marks)


def _edges(shape: Element) -> Edges:
    degrees = number(shape.get("rotation", "0"))
    if shape.tag == "box":
        return around_turned(
            from_corners([shape.get(name) for name in ("xtl", "ytl", "xbr", "ybr")]), degrees
        )
    if shape.tag == "ellipse":
        x, y, across, down = (number(shape.get(name)) for name in ("cx", "cy", "rx", "ry"))
        return around_ellipse((x, y), (across, down), math.radians(degrees))
    if shape.tag == "mask":
        return from_corner_and_size([shape.get(name) for name in ("left", "top", "width", "height")])
    if shape.tag == "cuboid":
        corners = [f"{corner}{face}" for corner in ("tl", "bl", "tr", "br") for face in (1, 2)]
        return around_points(*([shape.get(axis + corner) for corner in corners] for axis in "xy"))
    joints = [joint for joint in shape.findall("points") if not flag(joint.get("outside"))]  # of a skeleton
    values = ",".join(each.get("points", "") for each in joints or [shape]).replace(";", ",").split(",")
    return around_points(values[::2], values[1::2])
