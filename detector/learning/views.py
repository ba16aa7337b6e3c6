"""Views: a scene as it might also have been photographed.

Whole scenes are altered, not crops, so negatives are resampled exactly as positives are, and a
classifier cannot tell them apart by blur.
"""

import copy
import dataclasses
import math
import threading
import zlib
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from detector.features.learned import GREY
from detector.learning.recipe import Augmentation, Recipe
from detector.learning.scenes import Scene, deal_folds
from detector.scanning import boxes as geometry
from detector.scanning.sizes import Sizes
from detector.scanning.zooms import Zoomer

LARGEST_VIEW = 1024
"""A view of a scene that is larger than this at its finest zoom shows only a part of it."""

LEAST_VISIBLE = 0.6
IMAGE_BYTES = 100 * 2**20


@dataclass(frozen=True, eq=False)
class View:
    """An altered scene, as a scene of its own.

    Attributes:
        number: 0 for the plain view of `original`.
        zoom: of the original, before the view was resized at random.
        heights: those to look for.
        random: seeds what is drawn from it.
        pixels: draws it, each time anew.
    """

    scene: Scene
    original: Scene
    number: int
    zoom: float
    heights: tuple[float, float]
    fold: int
    group: int
    random: int
    pixels: Callable[[], np.ndarray]


class Memory:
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


def heights_in(scene: Scene, sizes: Sizes) -> tuple[float, float]:
    if not scene.is_crop:
        return sizes.for_image(scene.width, scene.height)
    height = geometry.sizes(scene.crop_box)[0, 1]  # its own scale is arbitrary
    return height / 1.6, height * 1.6


class Viewer:
    """Makes views.

    Args:
        zoom: the finest at which a scene is scanned.
        largest_zoom: of a view. The scan does any further enlarging itself.
        detail: the height to which a stage zooms an object. Views keep that much of the scenes' detail.

    Attributes:
        views: of every scene, the plain ones first. Any first part of them shows every class.
    """

    def __init__(
        self,
        scenes: Sequence[Scene],
        sizes: Sizes,
        recipe: Recipe,
        zoom: Callable[[Scene], float],
        largest_zoom: float,
        detail: float,
    ) -> None:
        self.sizes, self.recipe, self.detail, self._zoom = sizes, recipe, detail, zoom
        self._largest_zoom = largest_zoom
        self.folds, self._images = deal_folds(scenes, recipe.folds), Memory(IMAGE_BYTES)
        self._groups = {s: -1 - index if s.group is None else s.group for index, s in enumerate(scenes)}
        self._keys = _random_keys(scenes)
        repeats = max(round(recipe.views / len(scenes)), 2)
        self.views = [self.view(scene, number) for number in range(repeats) for scene in self.folds]

    def tour(self, scenes: Sequence[Scene], count: int, random: np.random.Generator) -> list[View]:
        """So many new altered views, of these scenes in turn."""
        order = np.resize(random.permutation(len(scenes)), count * bool(scenes))
        return [self.view(scenes[index], int(random.integers(1, 2**31))) for index in order.tolist()]

    def view(self, scene: Scene, number: int) -> View:
        """The scene's view of this number. Further scenes do not change it."""
        key = [self.recipe.seed, number, *self._keys[scene]]
        seed, how = zlib.crc32(np.array(key).data), self.recipe.augmentation
        random, (low, high), scanned = (
            np.random.default_rng(seed),
            heights_in(scene, self.sizes),
            self._zoom(scene),
        )
        zoom = max(min(scanned, self._largest_zoom), min(self.detail / low, 1))
        linear = 2 ** random.uniform(*how.octaves) * _turn(number, how, random) if number else np.eye(2)
        matrix, altered = place(scene, linear * zoom, LARGEST_VIEW * zoom / scanned, random)

        def pixels() -> np.ndarray:
            (image,) = self._images.get(scene, lambda: [Zoomer(scene.read()).source(zoom)[0]])
            warped = warp(image, scene, matrix, altered)
            return _retouched(warped, how, copy.deepcopy(random)) if number else warped

        return View(
            altered,
            scene,
            number,
            zoom,
            (low * zoom, high * zoom),
            self.folds[scene],
            self._groups[scene],
            seed,
            pixels,
        )


def _random_keys(scenes: Sequence[Scene]) -> dict[Scene, list[float]]:
    """What seeds each scene's views. Scenes of one size and the same boxes, as crops are, are numbered."""
    keys, earlier = {}, Counter[tuple]()
    for scene in scenes:
        key = (scene.width, scene.height, *scene.objects.flat)
        keys[scene] = [*key, earlier[key]] if earlier[key] else [*key]
        earlier[key] += 1
    return keys


def _turn(number: int, how: Augmentation, random: np.random.Generator) -> np.ndarray:
    """A turned box is only an estimate, so most turns stay near a quarter turn, which keeps it exact."""
    angle = random.uniform(-how.rotate, how.rotate)
    if how.rotate >= 90 and random.random() < 0.6:
        angle = float(np.clip(round(angle / 90) * 90 + random.uniform(-8, 8), -how.rotate, how.rotate))
    cosine, sine = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    stretch = math.exp(random.uniform(-0.08, 0.08))
    return np.array([[cosine, -sine], [sine, cosine]]) * (
        -stretch if how.mirror and number % 2 else stretch,
        1 / stretch,
    )


def place(
    scene: Scene, linear: np.ndarray, largest: float, random: np.random.Generator
) -> tuple[np.ndarray, Scene]:
    """The affine map from the scene to a view with no side above `largest`, and the scene in that view."""
    extent = np.array([scene.width, scene.height])
    whole = np.sqrt(linear**2 @ extent**2)
    size = np.clip(whole, 1, largest).round()
    focus = (
        geometry.centres(scene.objects)[random.integers(len(scene.objects))]
        if len(scene.objects)
        else extent * random.random(2)
    )
    spare = np.maximum(whole - size, 0) / 2
    shift = size / 2 - linear @ extent / 2 - np.clip(linear @ (focus - extent / 2), -spare, spare)
    width, height = size.astype(int).tolist()

    def moved(boxes: np.ndarray) -> np.ndarray:
        """A box turns with the ellipse inside it; its corners would make it far too loose."""
        return geometry.around(
            geometry.centres(boxes) @ linear.T + shift, np.sqrt(geometry.sizes(boxes) ** 2 @ linear.T**2)
        )

    objects = moved(scene.objects)
    visible = geometry.covered(objects, np.array([[0, 0, width, height]]))[:, 0] >= LEAST_VISIBLE
    ignored = np.vstack([moved(scene.ignored), objects[~visible]])
    objects = geometry.clip(objects[visible], width, height)
    return np.column_stack([linear, shift]), dataclasses.replace(
        scene,
        width=width,
        height=height,
        objects=objects,
        classes=scene.classes[visible],
        ignored=ignored,
        others=moved(scene.others),
    )


def warp(image: np.ndarray, scene: Scene, matrix: np.ndarray, view: Scene) -> np.ndarray:
    """`image` is the scene's own, or one of its halvings."""
    halved = 2 ** int(math.log2(scene.width / image.shape[1]))
    source, unit = Zoomer(image).source(math.sqrt(abs(np.linalg.det(matrix[:, :2]))) * halved * (1 - 1e-9))
    linear = matrix[:, :2] * (unit * halved)
    from_centres = np.column_stack([linear, matrix[:, 2] + linear.sum(1) / 2 - 0.5])
    return cv2.warpAffine(source, from_centres, (view.width, view.height), borderValue=(GREY,) * 3)


def _retouched(pixels: np.ndarray, how: Augmentation, random: np.random.Generator) -> np.ndarray:
    levels = (np.arange(256)[:, None] / 255) ** math.exp(how.exposure * random.normal(0, 0.2))
    levels = levels * np.exp(how.exposure * (random.normal(0, 0.1) + random.normal(0, 0.03, 3)))
    pixels = cv2.LUT(pixels, np.clip(levels * 255 + 0.5, 0, 255).astype(np.uint8)[None])
    if (chance := random.random()) < how.degrade / 2:
        pixels = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.5, 1.2))
    elif chance < how.degrade:
        packed = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(25, 70))])[1]
        pixels = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    if random.random() < how.grey:
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return pixels
