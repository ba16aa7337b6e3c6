"""What the labelled boxes say about the sizes to search and the zooms to use."""

import math
from collections.abc import Sequence

import numpy as np

from detector.learning.joint.plan import JointPlan
from detector.learning.scenes import Scene
from detector.scanning import boxes as geometry
from detector.scanning.joint.scales import LARGEST_ZOOM, Scales, Sizes
from detector.scanning.stage import UNLIMITED

BAND_OVERLAP = 1.2
"""Each zoom also looks for objects this much beyond its share of the sizes."""

SMALL_ROOM = 1.2
"""New images will hold objects this much smaller than the small ones among a few labelled."""

CLEARLY_STEADIER = 0.85
WINDOW_REACH = 3.2
"""The outer cells of a window lie a typical object's side over this from its centre."""


def choose_sizes(scenes: Sequence[Scene], plan: JointPlan) -> Sizes:
    """Relative to the image, unless heights in pixels are clearly steadier. Crops say little of scale."""
    holders = [scene for scene in scenes if len(scene.objects)]
    whole = [scene for scene in holders if not scene.is_crop]
    heights = np.concatenate([geometry.sizes(scene.objects)[:, 1] for scene in whole or holders])
    if not whole:
        return Sizes(0.7 * float(np.median(heights)), UNLIMITED)
    sides = np.concatenate([np.full(len(scene.objects), mean_side(scene)) for scene in whole])
    side = float(np.median([mean_side(scene) for scene in whole]))
    relative = bool(np.log(heights).std() >= CLEARLY_STEADIER * np.log(heights / sides).std())
    heights = heights * side / sides if relative else heights
    if plan.rotate > 45:  # a turned object is as high as it was wide
        shapes = np.vstack([geometry.sizes(scene.objects) for scene in whole])
        heights = np.concatenate([heights, heights * shapes[:, 0] / shapes[:, 1]])
    room = 1.2 + min(float(np.log(heights).std()), 0.5) / 2 + 2 / math.sqrt(len(heights) + 4)
    low, high = float(np.quantile(heights, 0.02)) / room, float(heights.max()) * room
    return Sizes(low, high, relative, side, float(sides.min()), float(sides.max()))


def choose_scales(scenes: Sequence[Scene], sizes: Sizes, plan: JointPlan) -> tuple[Scales, float]:
    """The scales, and the mean side of a typical object at its own zoom."""
    holders = [scene for scene in scenes if len(scene.objects)]
    holders = [scene for scene in holders if not scene.is_crop] or holders
    shapes = np.vstack(
        [geometry.sizes(s.objects) * sizes.low / sizes.for_image(s.width, s.height)[0] for s in holders]
    )
    sides = np.sqrt(shapes.prod(1))
    small = float(np.quantile(sides, 0.1)) / SMALL_ROOM
    least, most = plan.object_sides
    affordable = math.sqrt(plan.pixels) / float(np.median([mean_side(scene) for scene in holders]))
    zoom = min(most / small, max(affordable, least / 2 / small), LARGEST_ZOOM)
    # On a grid, the zoom survives a few more images, and so do the maps that were computed at it.
    reference = sizes.side if sizes.relative else 1.0
    zoom = 2 ** (math.floor(4 * math.log2(zoom * reference / 554.25) + 0.1) / 4) * 554.25 / reference
    start = max(small * zoom, least)
    smallest, largest = start / BAND_OVERLAP, start * plan.zoom_ratio * BAND_OVERLAP
    coarsest = largest * (1 if plan.rotate > 45 else float(np.median(shapes[:, 1] / sides)))
    return Scales(sizes.low * zoom, coarsest, plan.zoom_ratio, smallest, largest), start * math.sqrt(
        plan.zoom_ratio
    )


def window_spacing(typical_side: float, stride: int) -> int:
    return max(round(typical_side / WINDOW_REACH / stride), 1)


def mean_side(scene: Scene) -> float:
    return math.sqrt(scene.width * scene.height)
