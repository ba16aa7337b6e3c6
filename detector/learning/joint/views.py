"""Views: a scene as it might also have been photographed, with its feature maps at each zoom."""

import dataclasses
import hashlib
import math
import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from detector.features.learned import GREY, GridMap
from detector.learning.joint.plan import JointPlan
from detector.learning.scenes import Scene
from detector.scanning import boxes as geometry
from detector.scanning.joint.scales import Scales, Sizes, Tile, Zoom, Zoomer

LARGEST_VIEW = 1024
"""A view of a scene that is larger than this at its finest zoom shows only a part of it."""

LEAST_VISIBLE = 0.6
GRID_BYTES, IMAGE_BYTES = 300 * 2**20, 100 * 2**20


@dataclass(frozen=True, eq=False)
class Frame:
    """A view at one zoom. Its tile has given up its pixels for the grids of the feature maps."""

    tile: Tile
    zoom: Zoom
    grids: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class View:
    """An altered scene, as a scene of its own. `random` seeds what is drawn from it."""

    scene: Scene
    frames: list[Frame]
    fold: int
    random: int


class _Memory:
    """The arrays that were computed last, up to so many bytes. Threads may share it."""

    def __init__(self, room: int) -> None:
        self._arrays: OrderedDict[Hashable, list[np.ndarray]] = OrderedDict()
        self._room, self._lock = room, threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
        with self._lock:
            if key in self._arrays:
                self._arrays.move_to_end(key)
                return self._arrays[key]
        arrays = [array.copy() for array in compute()]  # a copy frees the buffer that it may be a part of
        with self._lock:
            if self._arrays.setdefault(key, arrays) is arrays:
                self._room -= sum(array.nbytes for array in arrays)
            while self._room < 0:
                self._room += sum(array.nbytes for array in self._arrays.popitem(last=False)[1])
        return arrays


_grids = _Memory(GRID_BYTES)


def grids_of(feature_map: GridMap, pixels: np.ndarray) -> list[np.ndarray]:
    """Remembered for the life of the process, so that training again with more images is quick."""
    key = (feature_map.identity, pixels.shape, hashlib.sha256(pixels.data).digest())
    return _grids.get(key, lambda: feature_map.grids(pixels))


@dataclass(frozen=True)
class Viewer:
    maps: Sequence[GridMap]
    sizes: Sizes
    scales: Scales
    plan: JointPlan
    _images: _Memory = field(default_factory=lambda: _Memory(IMAGE_BYTES))

    def view(self, scene: Scene, number: int, fold: int) -> View:
        """The scene's view of this number. It depends on no other scene, and view 0 is the plain one."""
        seed = zlib.crc32(
            np.array([self.plan.seed, number, scene.width, scene.height, *scene.objects.flat]).data
        )
        random = np.random.default_rng(seed)
        zooms = self._zooms(scene)
        resize = 2 ** random.uniform(*self.plan.octaves) if number else 1.0
        linear = np.eye(2) if number == 0 else _turn(number, self.plan, random)
        (image,) = self._images.get(scene, lambda: [Zoomer(scene.read()).source(zooms[0].factor)[0]])
        pixels, altered = _warped(scene, image, zooms[0].factor * resize, linear, random)
        zoomer, frames = Zoomer(_exposed(pixels, random) if number else pixels), []
        for zoom in zooms:
            taught = zoom._replace(smallest=zoom.smallest * self.plan.smaller) if number else zoom
            for tile in zoomer.tiles(zoom.factor / zooms[0].factor):
                grids = [grid for part in self.maps for grid in grids_of(part, tile.pixels)]
                frames.append(Frame(tile._replace(pixels=tile.pixels[:0].copy()), taught, grids))
        return View(altered, frames, fold, seed)

    def pixels(self, scene: Scene) -> float:
        """About how many zoomed pixels a view of the scene has."""
        zooms = self._zooms(scene)
        finest = math.prod(min(side * zooms[0].factor, LARGEST_VIEW) for side in (scene.width, scene.height))
        return sum(finest * (zoom.factor / zooms[0].factor) ** 2 for zoom in zooms)

    def _zooms(self, scene: Scene) -> list[Zoom]:
        if scene.is_crop:  # its own scale is arbitrary
            side = math.sqrt(geometry.sizes(np.vstack([scene.objects, scene.others]))[0].prod())
            return [Zoom(math.sqrt(self.scales.smallest * self.scales.largest) / side, 0, math.inf)]
        return self.scales.zooms(*self.sizes.for_image(scene.width, scene.height), scene.width, scene.height)


def _turn(number: int, plan: JointPlan, random: np.random.Generator) -> np.ndarray:
    """A turned box is only an estimate, so most turns stay near a quarter turn, which keeps it exact."""
    angle = random.uniform(-plan.rotate, plan.rotate)
    if plan.rotate >= 90 and random.random() < 0.6:
        angle = float(np.clip(round(angle / 90) * 90 + random.uniform(-8, 8), -plan.rotate, plan.rotate))
    cosine, sine = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    stretch = math.exp(random.uniform(-0.08, 0.08))
    return np.array([[cosine, -sine], [sine, cosine]]) * (
        -stretch if plan.mirror and number % 2 else stretch,
        1 / stretch,
    )


def _warped(
    scene: Scene, image: np.ndarray, zoom: float, linear: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, Scene]:
    """`image` is the scene's own, or one of its halvings."""
    halved = 2 ** int(math.log2(scene.width / image.shape[1]))
    source, unit = Zoomer(image).source(zoom * halved)
    unit *= halved
    extent, linear = np.array([scene.width, scene.height]), linear * zoom
    whole = np.sqrt(linear**2 @ extent**2)
    size = np.clip(whole.round(), 1, LARGEST_VIEW)
    focus = (
        geometry.centres(scene.objects)[random.integers(len(scene.objects))]
        if len(scene.objects)
        else extent * random.random(2)
    )
    spare = np.maximum(whole - size, 0) / 2
    shift = size / 2 - linear @ extent / 2 - np.clip(linear @ (focus - extent / 2), -spare, spare)
    matrix = np.column_stack([linear * unit, shift + (linear * unit).sum(1) / 2 - 0.5])  # from pixel centres
    width, height = size.astype(int).tolist()
    pixels = cv2.warpAffine(source, matrix, (width, height), borderValue=(GREY,) * 3)

    def moved(boxes: np.ndarray) -> np.ndarray:
        """A box turns with the ellipse inside it; its corners would make it far too loose."""
        return geometry.around(
            geometry.centres(boxes) @ linear.T + shift, np.sqrt(geometry.sizes(boxes) ** 2 @ linear.T**2)
        )

    objects = moved(scene.objects)
    visible = geometry.covered(objects, np.array([[0, 0, width, height]]))[:, 0] >= LEAST_VISIBLE
    ignored = np.vstack([moved(scene.ignored), objects[~visible]])
    objects = geometry.clip(objects[visible], width, height)
    return pixels, dataclasses.replace(
        scene,
        width=width,
        height=height,
        objects=objects,
        classes=scene.classes[visible],
        ignored=ignored,
        others=moved(scene.others),
    )


def _exposed(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    levels = (np.arange(256)[:, None] / 255) ** math.exp(random.normal(0, 0.2))
    levels = levels * np.exp(random.normal(0, 0.1) + random.normal(0, 0.03, 3))
    return cv2.LUT(pixels, np.clip(levels * 255 + 0.5, 0, 255).astype(np.uint8)[None])
