"""The windows of templates and of crops, from the shapes of the labelled boxes."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from detector.features.cells import BORDER, CELL
from detector.features.maps import FeatureMap, GradientCells
from detector.learning.recipe import CropRecipe
from detector.learning.scenes import Scene, has_context
from detector.scanning import boxes as geometry
from detector.scanning.window import Window

MOST_SHAPES = 4
CROP_CELLS = 64
ASPECT_TOLERANCE = 0.3
"""A window serves boxes whose aspect ratio is within this of its own, in natural logarithms."""

SMALLEST_AREA = 20  # cells; below it a template has too little to go on
THINNEST = 2.0  # cells
LONGEST = 48.0  # cells


def object_sizes(scenes: Sequence[Scene]) -> np.ndarray:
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


def crop_window(scenes: Sequence[Scene], recipe: CropRecipe) -> Window:
    if recipe.size:
        fill = np.maximum(recipe.fill, 0 if has_context(scenes) else 1)
        window = Window(
            recipe.size[0] + 2 * BORDER, recipe.size[1] + 2 * BORDER, *(fill * np.array(recipe.size)).tolist()
        )
    else:
        aspect = float(np.median(log_aspects(object_sizes(scenes))))
        window = cell_window(aspect, CROP_CELLS, has_context(scenes), GradientCells())
    if recipe.padded:
        return window
    return dataclasses.replace(window, width=window.width - 2 * BORDER, height=window.height - 2 * BORDER)
