"""Checking one image's boxes against the image, and mending or skipping those that do not fit."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from detector.io.dataset import LabelledImage
from detector.io.images import ImageSource
from detector.io.labels.draft import DraftBox, DraftImage, Edges, around_turned
from detector.io.labels.frames import LabelFrame, exif_orientation, turn_upright, upright_size
from detector.io.orientation import turned_size

Report = Callable[[str], None]
Size = tuple[int, int]

CUT_OFF = "kept, as an object that is cut off"

_SLACK = 0.01  # of the image's side: tools overshoot by this much in rounding
_SMALLEST_SIDE = 0.99  # pixels


@dataclass(frozen=True)
class Checker:
    """The reading options that bear on boxes. `class_name` gives a written label's final spelling."""

    class_name: Callable[[str], str]
    frame: LabelFrame | None
    keep_duplicates: bool

    def check(self, entry: DraftImage, source: ImageSource, name: str, report: Report) -> LabelledImage:
        """Raises DetectorError if the image cannot be opened."""
        size = upright_size(source)
        to_upright = self._transform(entry, source, size, report)
        boxes, seen = [], set()
        for box in entry.boxes:
            edges, problem = _mend(to_upright(box), size)
            if problem:
                report(f"the box {box.written} {problem}.")
            if edges is None:
                continue
            row = (edges, self.class_name(box.label), box.ignored or box.difficult, box.difficult)
            if row in seen:
                report(f"the box {box.written} is a duplicate, and counts once in training and evaluation.")
            if row not in seen or self.keep_duplicates:
                boxes.append(row)
            seen.add(row)
        return LabelledImage(
            source,
            name,
            xyxy=np.array([row[0] for row in boxes], float).reshape(-1, 4),
            labels=np.array([row[1] for row in boxes], str),
            ignored=np.array([row[2] for row in boxes], bool),
            background=entry.background and not boxes,
            partial=entry.partial,
            size=size,
            difficult=np.array([row[3] for row in boxes], bool),
        )

    def _transform(
        self, entry: DraftImage, source: ImageSource, size: Size, report: Report
    ) -> Callable[[DraftBox], Edges]:
        """The function from the label file's coordinates to pixels of the upright image."""
        frame = self.frame or (LabelFrame.STORED if entry.stored_frame else LabelFrame.UPRIGHT)
        if entry.workbench:  # whatever the folder's older labels were drawn on
            frame = LabelFrame.UPRIGHT
        orientation = exif_orientation(source) if frame == LabelFrame.STORED else 1
        width, height = turned_size(size, orientation)
        units = (1.0, 1.0) if entry.fractions else (width, height)
        if entry.boxes and entry.size and not np.allclose(entry.size, (width, height), rtol=0, atol=1):
            if frame == LabelFrame.RESIZED and not entry.fractions:
                units = entry.size
            elif problem := _size_problem(entry, entry.size, source, (width, height), frame):
                report(problem)
        across, down = width / units[0], height / units[1]

        def to_upright(box: DraftBox) -> Edges:
            left, top, right, bottom = box.edges
            scaled = left * across, top * down, right * across, bottom * down
            return turn_upright(around_turned(scaled, box.degrees), orientation, size)

        return to_upright


def _size_problem(
    entry: DraftImage, recorded: tuple[float, float], source: ImageSource, size: Size, frame: LabelFrame
) -> str:
    problem = (
        f"the labels record a size of {recorded[0]:g}×{recorded[1]:g}, but the image is {size[0]}×{size[1]}"
    )
    swapped = math.isclose(recorded[0] / recorded[1], size[1] / size[0], rel_tol=0.01)
    if swapped and size[0] != size[1] and exif_orientation(source) >= 5:
        if frame == LabelFrame.STORED:
            return f"{problem} as stored. If the boxes were drawn on it upright, use --label-frame upright."
        return f"{problem} upright. If the boxes were drawn on it unturned, use --label-frame stored."
    if not entry.fractions:
        return f"{problem}. If it was resized after labelling, use --label-frame resized."
    return "" if math.isclose(recorded[0] / recorded[1], size[0] / size[1], rel_tol=0.01) else f"{problem}."


def _mend(edges: Edges, size: Size) -> tuple[Edges | None, str]:
    """The box to use, if any, and what was wrong with it, if anything."""
    left, top, right, bottom = edges
    if not all(map(math.isfinite, edges)):
        return None, "lacks a value or has one that is not a number; skipped"
    problems = []
    if right < left or bottom < top:
        (left, right), (top, bottom) = sorted((left, right)), sorted((top, bottom))
        problems.append("is inverted; its corners were swapped")
    if min(right - left, bottom - top) < _SMALLEST_SIDE:
        return None, "is empty; skipped"
    edges = left, top, right, bottom
    width, height = size
    inside = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
    if min(inside[2] - inside[0], inside[3] - inside[1]) < _SMALLEST_SIDE:
        return None, f"lies outside the {width}×{height} image; skipped"
    if _area(inside) < _area(edges) / 2:
        edges = inside
        problems.append(f"lies mostly outside the {width}×{height} image; clipped")
    elif max(-left, right - width) > 1 + _SLACK * width or max(-top, bottom - height) > 1 + _SLACK * height:
        problems.append(f"reaches outside the {width}×{height} image; {CUT_OFF}")
    return edges, ", and ".join(problems)


def _area(edges: Edges) -> float:
    return (edges[2] - edges[0]) * (edges[3] - edges[1])
