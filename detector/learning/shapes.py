"""What the labelled boxes say about windows, sizes and crowding."""

import dataclasses

import numpy as np

from detector.features.cells import BORDER, CELL
from detector.features.maps import FeatureMap, GradientCells
from detector.learning.plan import Plan, StagePlan
from detector.learning.scenes import Scene
from detector.scanning import boxes as geometry
from detector.scanning.component import SizeRange
from detector.scanning.stage import UNLIMITED
from detector.scanning.window import Window

MOST_SHAPES = 4
OBJECTS_PER_POSE = 60
ASPECT_TOLERANCE = 0.3
"""A window serves boxes whose aspect ratio is within this of its own, in natural logarithms."""

SMALLEST_AREA = 20  # cells; below it a template has too little to go on
THINNEST = 2.0  # cells
LONGEST = 48.0  # cells


def object_sizes(scenes: list[Scene]) -> np.ndarray:
    return geometry.sizes(np.vstack([scene.objects for scene in scenes]))


def log_aspects(sizes: np.ndarray) -> np.ndarray:
    return np.log(sizes[:, 0] / sizes[:, 1])


def choose_aspects(aspects: np.ndarray) -> np.ndarray:
    """The fewest logarithmic aspect ratios that serve nearly all of these."""
    for count in range(1, MOST_SHAPES + 1):
        centres = np.quantile(aspects, np.linspace(0.05, 0.95, 2 * count + 1)[1::2])
        for _ in range(10):
            nearest = np.abs(aspects[:, None] - centres).argmin(1)
            centres = np.array([np.median(aspects[nearest == index]) for index in np.unique(nearest)])
        unserved = np.abs(aspects[:, None] - centres).min(1) > ASPECT_TOLERANCE
        if unserved.mean() <= 0.08 or unserved.sum() <= 1:
            break
    return centres


def affordable_cells(sizes: np.ndarray, wanted: float) -> float:
    """A smaller window for small objects, since enlarging the image adds time but no detail."""
    small = float(np.quantile(sizes.prod(1), 0.1)) / CELL**2
    return float(np.clip(1.5 * small, min(SMALLEST_AREA, wanted), wanted))


def cell_window(log_aspect: float, cells: float, margin: float, feature_map: FeatureMap) -> Window:
    """A window of the map's whole cells and their border, around an object of this shape.

    The object's area and the margin count cells of 4×4 pixels, whatever the map.
    """
    size = np.sqrt(cells) * np.exp([log_aspect / 2, -log_aspect / 2])
    size *= min(max(THINNEST / size.min(), 1), LONGEST / size.max())
    size = np.maximum(size, 0.5)
    width, height = (
        feature_map.pixels_for(max(round((length + 2 * margin) * CELL / feature_map.stride), 3))
        for length in size
    )
    return Window(width, height, float(size[0] * CELL), float(size[1] * CELL))


def template_windows(scenes: list[Scene], plan: Plan) -> list[Window]:
    sizes = object_sizes(scenes)
    aspects, cells = log_aspects(sizes), affordable_cells(sizes, plan.template_cells)
    if plan.augmentation.rotate > 45:  # a turned object's box may then be as wide as it was tall
        aspects = np.concatenate([aspects, -aspects, aspects * 0])
    margin = plan.template_margin * has_context(scenes)
    return [cell_window(aspect, cells, margin, plan.feature_map) for aspect in choose_aspects(aspects)]


def stage_window(scenes: list[Scene], plan: StagePlan) -> Window:
    if plan.size:
        fill = np.maximum(plan.fill, 0 if has_context(scenes) else 1)
        window = Window(
            plan.size[0] + 2 * BORDER, plan.size[1] + 2 * BORDER, *(fill * np.array(plan.size)).tolist()
        )
    else:
        aspect = float(np.median(log_aspects(object_sizes(scenes))))
        window = cell_window(aspect, plan.cells, plan.margin * has_context(scenes), GradientCells())
    if plan.padded:
        return window
    return dataclasses.replace(window, width=window.width - 2 * BORDER, height=window.height - 2 * BORDER)


def has_context(scenes: list[Scene]) -> bool:
    """Crops show nothing around the object, so windows learned mostly from them must not look there."""
    return 2 * sum(len(s.objects) for s in scenes if not s.is_crop) >= sum(len(s.objects) for s in scenes)


def count_poses(scenes: list[Scene], window_shapes: int, plan: Plan) -> int:
    """The templates for each window shape."""
    objects = sum(len(scene.objects) for scene in scenes) * (1 + plan.augmentation.mirror)
    by_data = min(objects // (OBJECTS_PER_POSE * window_shapes), 2, MOST_SHAPES // window_shapes)
    return plan.poses or max(by_data, min(round(plan.augmentation.rotate / 15), 8), 1)


def choose_size_range(scenes: list[Scene], template_height: float) -> SizeRange:
    """The labelled heights, with more room where they vary more. Crops say little of their scale."""
    scenes = [scene for scene in scenes if len(scene.objects)]
    whole = [scene for scene in scenes if not scene.is_crop]
    heights = object_sizes(whole or scenes)[:, 1]
    if not whole:
        return SizeRange(min(0.8 * float(np.median(heights)), 1.5 * template_height))
    shares = np.concatenate([geometry.sizes(s.objects)[:, 1] / np.sqrt(s.width * s.height) for s in whole])
    room = 1.2 + min(float(np.log(heights).std()), 0.5) / 2 + 2 / np.sqrt(len(heights) + 4)
    low = max(float(np.quantile(heights, 0.02)) / room, template_height / 3)
    return SizeRange(
        low=low,
        high=min(float(heights.max()) * room * 1.2, UNLIMITED),
        low_share=float(np.quantile(shares, 0.02)) / room,
        high_share=float(shares.max()) * room * 1.2,
        floor=template_height,
    )


def choose_overlap_limits(scenes: list[Scene]) -> tuple[float, float]:
    """Limits on overlap and on nesting that nearly all labelled objects stay under."""
    overlaps, nestings = [np.zeros(1)], [np.zeros(1)]
    for scene in scenes:
        objects = scene.objects[np.argsort(scene.objects[:, 0])[:500]]
        if len(objects):
            apart = 1 - np.eye(len(objects))
            overlaps.append((geometry.iou(objects, objects) * apart).max(1))
            nestings.append((geometry.covered(objects, objects) * apart).max(1))
    overlap, nesting = (float(np.quantile(np.concatenate(values), 0.97)) for values in (overlaps, nestings))
    return float(np.clip(overlap + 0.05, 0.3, 0.6)), float(np.clip(nesting + 0.1, 0.65, 1.0))
