"""What the numbers of a YOLO row mean, which tools agree on only when there are four.

A row may be a box or a polygon, and keypoints, an angle, a confidence or a track id may follow. The count
does not tell which, so each reading is tried on the rows of the whole set.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from detector.base.errors import DetectorError
from detector.io.labels.draft import UNREADABLE, Edges, around_points, from_centre_and_size, from_corners
from detector.io.labels.formats.yolo_config import YoloConfig
from detector.io.labels.values import content_lines, number, quote, split_numbers

Row = list[float]  # without the class

_SAMPLED_ROWS = 1000
_PIXELS = 2  # no fraction of an image is this large
_SLACK = 0.02  # of the image's side
_KEYPOINT_REACH = 0.65  # of the box's side, from its centre
_CLEAR_LEAD = 0.2  # of the rows, which one reading explains and the other does not
_FEWEST_TO_JUDGE = 5  # rows
_LONGEST_OUTLINE = 400  # values that are checked for crossings


@dataclass(frozen=True)
class Layout:
    """The default is a box's centre and size, after which nothing matters.

    Attributes:
        skipped: the number of values before the box.
        corners: the box is left, top, right and bottom.
        degrees_per_unit: of the angle after the box, or 0 if there is none.
        polygon_tail: the number of values after a polygon, or None if long rows are not polygons.
    """

    skipped: int = 0
    corners: bool = False
    degrees_per_unit: float = 0.0
    polygon_tail: int | None = None

    def box(self, row: Row) -> tuple[Edges, float]:
        """The edges, and the degrees by which they are turned clockwise."""
        row = row[self.skipped :]
        if self.polygon_tail is not None and len(row) - self.polygon_tail > 5:
            points = row[: len(row) - self.polygon_tail]
            return around_points(points[::2], points[1::2]), 0.0
        if len(row) < 4:
            return UNREADABLE, 0.0
        degrees = row[4] * self.degrees_per_unit if self.degrees_per_unit and len(row) > 4 else 0.0
        return (from_corners if self.corners else from_centre_and_size)(row[:4]), degrees


class _AmbiguousError(Exception):
    """Two readings fit, and give different boxes."""


def choose_layout(files: dict[Path, str], config: YoloConfig | None, problems: list[str]) -> Layout:
    """The layout of a set's rows. If it is an unusual one, `problems` is told.

    Raises:
        DetectorError: if the rows are in pixels, for which there is no convention, or fit two layouts.
    """
    sample = _sample(files)
    if not sample:
        return Layout()
    path, place, line, _ = max(sample, key=lambda entry: min(len(entry[3]), 6))
    example = f'{path}: rows such as "{quote(line)}" (line {place})'
    rows = [row for *_, row in sample]
    if _share(rows, lambda row: max(row[1:4]) > _PIXELS) > 0.5:
        raise DetectorError(
            f"{example} are not fractions of the image, as YOLO's are, and pixels could mean corners or "
            "sizes. Export the labels in another format."
        )
    if config and config.has_keypoints:
        return Layout()
    try:
        layout, remark = _layout_of(rows, has_yaml=bool(config and config.is_yaml))
    except _AmbiguousError as error:
        raise DetectorError(f"{example} {error}") from None
    if remark:
        problems.append(f"{example} {remark}")
    return layout


def _sample(files: dict[Path, str]) -> list[tuple[Path, int, str, Row]]:
    """Short rows and long ones apart, so that a few polygons among many boxes are not missed."""
    by_length: dict[bool, list[tuple[Path, int, str]]] = {False: [], True: []}
    for path, content in files.items():
        for place, line in content_lines(content):
            by_length[len(split_numbers(line)) > 5].append((path, place, line))
    parsed = (
        (path, place, line, [number(value) for value in split_numbers(line)[1:]])
        for lines in by_length.values()
        for path, place, line in lines[:: 1 + len(lines) // _SAMPLED_ROWS]
    )
    return [entry for entry in parsed if len(entry[3]) >= 4 and not any(map(math.isnan, entry[3]))]


def _share(rows: list[Row], holds: Callable[[Row], object]) -> float:
    return fmean(bool(holds(row)) for row in rows)


def _layout_of(rows: list[Row], has_yaml: bool) -> tuple[Layout, str]:
    """And a remark, if it is unusual."""
    if all(len(row) > 4 and row[0].is_integer() for row in rows) and _share(rows, lambda row: row[0] != 0):
        return Layout(skipped=1), "were read as a track id and then a box."
    long = [row for row in rows if len(row) > 5]
    if long and not all(len(row) == 6 and _is_angle(row[4]) for row in long):
        # Keypoints come with a kpt_shape, and in every row.
        return _box_or_polygon(long, expects_polygons=has_yaml or len(long) < len(rows)), ""
    if extras := [row[4] for row in rows if len(row) > 4]:
        return _box_with_one_more(extras)
    are_ordered = all(row[0] < row[2] and row[1] < row[3] for row in rows)
    if not are_ordered or _share(rows, _lies_in_image) >= 0.5:
        return Layout(), ""
    if len(rows) < _FEWEST_TO_JUDGE:
        raise _AmbiguousError(
            "could be corners, since as centres and sizes they leave the image, and are too few to tell. "
            "Clip the boxes to the image, or export them in another format."
        )
    return Layout(corners=True), "were read as corners, since as centres and sizes most leave the image."


def _is_angle(value: float) -> bool:
    """It is neither a confidence nor a track id."""
    return not (0 <= value <= 1 + _SLACK or (value.is_integer() and value >= -1))


def _box_with_one_more(extras: list[float]) -> tuple[Layout, str]:
    if sum(map(_is_angle, extras)) > 0.1 * np.count_nonzero(extras):
        in_radians = max(map(abs, extras)) <= 2 * math.pi
        unit = "radians" if in_radians else "degrees"
        layout = Layout(degrees_per_unit=math.degrees(1) if in_radians else 1.0)
        return layout, f"were read as a box and its clockwise angle in {unit}."
    meaning = "track id" if max(extras) > 1 + _SLACK else "confidence"
    return Layout(), f"were read as a box and a {meaning}. If that is an angle, export the four corners."


def _box_or_polygon(rows: list[Row], expects_polygons: bool) -> Layout:
    tail = _polygon_tail(rows)
    polygons = Layout(polygon_tail=tail)
    rows = [row for row in rows if len(row) - tail > 4] or rows  # shorter ones are boxes either way
    if len(set(map(len, rows))) > 2:  # the number of keypoints never varies, though a track id may be missing
        return polygons
    outlines = [row[: len(row) - tail] for row in rows]
    as_box, as_polygon = _share(rows, _fits_box), _share(outlines, _fits_polygon)
    if as_box <= 0.5 or as_polygon - as_box > _CLEAR_LEAD:
        return polygons
    if _share(outlines, _is_outline) < 0.5:
        return Layout()
    # A point or two say little: a thin triangle often passes for a box with one keypoint.
    are_many = len(rows) >= _FEWEST_TO_JUDGE
    is_telling = are_many or max(map(len, outlines)) >= 10
    centred = _share(rows, _surrounds_centre)
    if is_telling and are_many + (as_box - as_polygon > _CLEAR_LEAD) + (centred > 0.8) >= 2:
        return Layout()
    if expects_polygons or (is_telling and centred < 0.5 < as_polygon):
        return polygons
    raise _AmbiguousError(
        "could be polygons, or boxes with keypoints. Add a data.yaml with the names of the classes, "
        "and if they are keypoints, with a kpt_shape."
    )


def _polygon_tail(rows: list[Row]) -> int:
    """Ultralytics may add a confidence, and then a track id."""
    if _share(rows, lambda row: len(row) % 2) > 0.5:
        return 1
    # An id of 1 looks like a vertex on the image's lower edge, but that would hardly be the only one there.
    has_ids = all(row[-1].is_integer() for row in rows) and (
        any(row[-1] > 1 for row in rows) or all(row[-1] == 1 and max(row[1:-2:2]) < 0.98 for row in rows)
    )
    return 2 if has_ids else 0


def _lies_in_image(row: Row) -> bool:
    left, top, right, bottom = from_centre_and_size(row[:4])
    return min(left, top) >= -_SLACK and max(right, bottom) <= 1 + _SLACK


def _are_points(row: Row) -> bool:
    return len(row) >= 6 and len(row) % 2 == 0 and min(row) >= -0.5 and max(row) <= 1.5


def _is_outline(row: Row) -> bool:
    """Whether the values are points that join up in turn without a crossing, as keypoints seldom do."""
    if not _are_points(row):
        return False
    starts = np.array(row[:_LONGEST_OUTLINE]).view(complex)
    sides = np.roll(starts, -1) - starts
    turns = ((starts - starts[:, None]) * sides[:, None].conj()).imag
    straddles = turns * np.roll(turns, -1, axis=1) < -1e-12
    return not (straddles & straddles.T).any()


def _fits_polygon(row: Row) -> bool:
    """A box's size, taken for the second vertex, mostly lies far from the other vertices."""
    if not _are_points(row):
        return False
    points = np.reshape(row, (-1, 2))
    others = np.delete(points, 1, axis=0)
    gap = np.maximum(others.min(0) - points[1], points[1] - others.max(0)).max()
    return bool(gap <= np.ptp(others, axis=0).max())


def _fits_box(row: Row) -> bool:
    if (
        8 <= len(row) <= 10
        and np.ptp([np.add(row[:2], row[4:6]), np.add(row[2:4], row[6:8])], 0).max() < 1e-3
    ):
        return False  # a parallelogram, as an oriented box is
    return min(row[2:4]) > 0 and _keypoints(row) is not None


def _keypoints(row: Row) -> np.ndarray | None:
    """The visible keypoints after the box, if the values can be read as points that lie in it."""
    rest = np.array(row[4:])
    if len(rest) == 2 and rest[1].is_integer() and rest[1] != 0:
        return np.zeros((0, 2))  # a confidence and a track id
    for stride in (3, 2):  # with or without each point's visibility
        for tail in range(3):
            count, surplus = divmod(len(rest) - tail, stride)
            if surplus or count < 1 or (tail == 2 and not rest[-1].is_integer()):
                continue
            points = rest[: count * stride].reshape(count, stride)
            is_flagged = stride == 3 and np.isin(points[:, 2], (0, 1, 2)).all()
            if stride == 3 and not is_flagged and count < 4:  # so few would fit by chance
                continue
            visible = points[(points[:, :2] > 0).any(1) & (points[:, 2:] != 0).all(1), :2]
            inside = (np.abs(visible - row[:2]) <= _KEYPOINT_REACH * np.array(row[2:4])).all(1)
            if inside.sum() >= 0.8 * len(inside) or (is_flagged and 2 in points[:, 2]):
                return visible[inside]
    return None


def _surrounds_centre(row: Row) -> bool:
    """Keypoints lie around their box's centre, whereas a polygon's first vertex is on its rim."""
    points = _keypoints(row)
    if points is None or not len(points):
        return points is not None
    offset = np.abs((points.min(0) + points.max(0)) / 2 - row[:2])
    return bool((offset <= 0.3 * np.ptp(points, axis=0).max()).all())
