"""What a label file says, before it is checked against the images.

Readers do not judge values. One that is not a number becomes NaN, and is reported later as it was written.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from detector.io.images import ImageSource
from detector.io.labels.values import number

Edges = tuple[float, float, float, float]
Point = tuple[float, float]
UNREADABLE: Edges = (math.nan,) * 4
IGNORE_ATTRIBUTES = ("ignore", "iscrowd", "is_crowd", "crowd")
"""The names that users give to an attribute which marks a region to ignore."""


@dataclass(slots=True)
class DraftBox:
    """A class name, which may be empty, the box's edges, and its place and values as they were written.

    Attributes:
        difficult: it is one object that need not be found, whereas other ignored boxes are whole regions.
        degrees: how far it is turned clockwise about its centre, which only the image's size can work out.
    """

    label: str
    edges: Edges
    written: str
    ignored: bool = False
    difficult: bool = False
    degrees: float = 0.0


@dataclass(slots=True)
class DraftImage:
    """One image's entry in a label file.

    Attributes:
        references: the names or paths that the file gives for the image, the most trusted first.
        size: the width and height that the file records.
        source: the image itself, where it need not be looked for.
        embedded: the image in base64, for when its file is gone.
        fractions: the edges are fractions of the image's width and height.
        stored_frame: the format's own tool never turns images upright.
        crop: it is no scene, but a crop of its one box's class, or without a box, a negative crop.
        part: train, validation or test, where the labels say so.
        workbench: what `detector app` records beside the labels; see `workbench.py`.
    """

    references: list[str]
    boxes: list[DraftBox] = field(default_factory=list)
    size: tuple[float, float] | None = None
    source: ImageSource | None = None
    embedded: str = ""
    fractions: bool = False
    stored_frame: bool = False
    background: bool = False
    partial: bool = False
    crop: bool = False
    part: str = ""
    workbench: dict[str, object] = field(default_factory=dict)


@dataclass(slots=True)
class DraftCrop:
    """An image that one object fills, or with the label None, one that shows no object."""

    source: ImageSource
    label: str | None
    part: str = ""


@dataclass
class Draft:
    """One label file, or one folder of them.

    Attributes:
        classes: those that it lists, in its order, whether or not they have boxes.
        predicted: its boxes carry a detector's scores.
        per_image: the format has a file for each image, so this file's name says nothing of the set.
        revises: it holds later edits, which take the place of what other files say of the same images.
    """

    file: Path
    format: str
    images: list[DraftImage] = field(default_factory=list)
    crops: list[DraftCrop] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    classes: Sequence[str] = ()
    predicted: bool = False
    per_image: bool = False
    revises: bool = False

    def report(self, problem: str) -> None:
        self.problems.append(f"{self.file}: {problem}")


def recorded_size(width: object, height: object) -> tuple[float, float] | None:
    """Tools write 0, or nothing, where they do not know the size."""
    size = number(width), number(height)
    return size if size[0] > 0 and size[1] > 0 else None


def from_corners(values: Sequence[object], origin: int = 0) -> Edges:
    """From left, top, right and bottom. With origin 1 they count from 1 and include the last pixel."""
    if len(values) != 4:
        return UNREADABLE
    left, top, right, bottom = map(number, values)
    left, right = _from_zero(left, right, origin)
    top, bottom = _from_zero(top, bottom, origin)
    return left, top, right, bottom


def _from_zero(start: float, end: float, origin: int) -> tuple[float, float]:
    """An empty or inverted span stays so. A 0 can only come from a tool that counts from 0."""
    if 1 <= start < end:
        return start - origin, end
    return (start, end - origin) if 1 <= end < start else (start, end)


def from_corner_and_size(values: Sequence[object]) -> Edges:
    if len(values) != 4:
        return UNREADABLE
    left, top, width, height = map(number, values)
    return left, top, left + width, top + height


def from_centre_and_size(values: Sequence[object]) -> Edges:
    x, y, width, height = map(number, values)
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def around_points(xs: Sequence[object], ys: Sequence[object]) -> Edges:
    x, y = [number(value) for value in xs], [number(value) for value in ys]
    if not x or len(x) != len(y) or any(map(math.isnan, x + y)):
        return UNREADABLE
    return min(x), min(y), max(x), max(y)


def around_ellipse(centre: Point, radii: Point, radians: float = 0.0) -> Edges:
    cos, sin = math.cos(radians), math.sin(radians)
    across, down = math.hypot(radii[0] * cos, radii[1] * sin), math.hypot(radii[0] * sin, radii[1] * cos)
    return centre[0] - across, centre[1] - down, centre[0] + across, centre[1] + down


def around_turned(edges: Edges, degrees: float, pivot: Point | None = None) -> Edges:
    """The bounds of a box that is turned clockwise about `pivot`, or else about its centre."""
    if not degrees:
        return edges
    pivot = pivot or ((edges[0] + edges[2]) / 2, (edges[1] + edges[3]) / 2)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = [(x - pivot[0], y - pivot[1]) for x in edges[::2] for y in edges[1::2]]
    return around_points(
        [pivot[0] + x * cos - y * sin for x, y in corners], [pivot[1] + x * sin + y * cos for x, y in corners]
    )


def join_groups(boxes: Sequence[DraftBox], groups: Sequence[str]) -> list[DraftBox]:
    """Shapes of one class in one group are the pieces of one object. The empty string is no group."""
    joined: dict[object, DraftBox] = {}
    for index, (box, group) in enumerate(zip(boxes, groups, strict=True)):
        whole = joined.setdefault((box.label, group) if group else index, box)
        if whole is not box:
            whole.edges = around_points(
                whole.edges[::2] + box.edges[::2], whole.edges[1::2] + box.edges[1::2]
            )
    return list(joined.values())
