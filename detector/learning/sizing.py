"""What the labelled boxes say about the sizes to search, the zooms to use and crowding."""

import math
from collections.abc import Sequence

import numpy as np

from detector.learning.scenes import Scene
from detector.scanning import boxes as geometry
from detector.scanning.neighbours import close_pairs
from detector.scanning.sizes import Sizes
from detector.scanning.suppression import RIVAL_OVERLAP, Suppression
from detector.scanning.zooms import LARGEST_ZOOM, Scales

BAND_OVERLAP = 1.2
"""Each zoom also looks for objects this much beyond its share of the sizes."""

SMALL_ROOM = 1.2
"""New images will hold objects this much smaller than the small ones among a few labelled."""

ZOOM_RATIO = 2.0
CLEARLY_STEADIER = 0.85
WINDOW_REACH = 3.2
"""The outer cells of a window lie a typical object's side over this from its centre."""


def choose_sizes(scenes: Sequence[Scene], turned: bool) -> Sizes:
    """Relative to the image, unless heights in pixels are clearly steadier. Crops say little of scale."""
    holders = [scene for scene in scenes if len(scene.objects)]
    whole = [scene for scene in holders if not scene.is_crop]
    heights = np.concatenate([geometry.sizes(scene.objects)[:, 1] for scene in whole or holders])
    if not whole:
        return Sizes(0.7 * float(np.median(heights)))
    sides = np.concatenate([np.full(len(scene.objects), mean_side(scene)) for scene in whole])
    side = float(np.median([mean_side(scene) for scene in whole]))
    relative = bool(np.log(heights).std() >= CLEARLY_STEADIER * np.log(heights / sides).std())
    heights = heights * side / sides if relative else heights
    if turned:
        shapes = np.vstack([geometry.sizes(scene.objects) for scene in whole])
        heights = np.concatenate([heights, heights * shapes[:, 0] / shapes[:, 1]])
    room = 1.2 + min(float(np.log(heights).std()), 0.5) / 2 + 2 / math.sqrt(len(heights) + 4)
    low, high = float(np.quantile(heights, 0.02)) / room, float(heights.max()) * room
    return Sizes(low, high, relative, side, float(sides.min()), float(sides.max()))


def choose_scales(
    scenes: Sequence[Scene], sizes: Sizes, turned: bool, pixels: int, object_sides: tuple[float, float]
) -> tuple[Scales, float]:
    """The scales, and the mean side of a typical object at its own zoom. See `CellRecipe`."""
    holders = [scene for scene in scenes if len(scene.objects)]
    holders = [scene for scene in holders if not scene.is_crop] or holders
    shapes = np.vstack(
        [geometry.sizes(s.objects) * sizes.low / sizes.for_image(s.width, s.height)[0] for s in holders]
    )
    sides = np.sqrt(shapes.prod(1))
    small = float(np.quantile(sides, 0.1)) / SMALL_ROOM
    least, most = object_sides
    affordable = math.sqrt(pixels) / float(np.median([mean_side(scene) for scene in holders]))
    zoom = min(most / small, max(affordable, least / 2 / small), LARGEST_ZOOM)
    # On a grid, the zoom survives a few more images, and so do the maps that were computed at it.
    reference = sizes.side if sizes.relative else 1.0
    zoom = 2 ** (math.floor(4 * math.log2(zoom * reference / 554.25) + 0.1) / 4) * 554.25 / reference
    start = max(small * zoom, least)
    smallest, largest = start / BAND_OVERLAP, start * ZOOM_RATIO * BAND_OVERLAP
    coarsest = largest * (1 if turned else float(np.median(shapes[:, 1] / sides)))
    return Scales(sizes.low * zoom, coarsest, ZOOM_RATIO, smallest, largest), start * math.sqrt(ZOOM_RATIO)


def window_spacing(typical_side: float, stride: int) -> int:
    return max(round(typical_side / WINDOW_REACH / stride), 1)


def mean_side(scene: Scene) -> float:
    return math.sqrt(scene.width * scene.height)


def choose_suppression(scenes: Sequence[Scene]) -> Suppression:
    """Limits on overlap and on nesting that nearly all the labelled objects of a class stay under."""
    overlaps, nestings = [np.zeros(1)], [np.zeros(1)]
    for objects in (
        scene.objects[scene.classes == kind] for scene in scenes for kind in np.unique(scene.classes)
    ):
        objects = objects[np.argsort(objects[:, 0])[:500]]
        apart = 1 - np.eye(len(objects))
        overlaps.append((geometry.iou(objects, objects) * apart).max(1))
        nestings.append((geometry.covered(objects, objects) * apart).max(1))
    overlap, nesting = (float(np.quantile(np.concatenate(values), 0.97)) for values in (overlaps, nestings))
    return Suppression(
        min(max(overlap + 0.05, 0.3), 0.6), min(max(nesting + 0.1, 0.65), 1.0), _are_exclusive(scenes)
    )


def _are_exclusive(scenes: Sequence[Scene]) -> bool:
    """False if the labels often put some class on the same box as another."""
    shared = [np.zeros(0, int)]
    for scene in scenes:
        first, second, _ = close_pairs(scene.objects, scene.objects, geometry.iou, RIVAL_OVERLAP)
        shared.append(scene.classes[first[scene.classes[first] != scene.classes[second]]])
    counts = np.bincount(np.concatenate([scene.classes for scene in scenes]))
    return len(counts) > 1 and bool(
        (np.bincount(np.concatenate(shared), minlength=len(counts)) <= 0.1 * counts + 1).all()
    )
