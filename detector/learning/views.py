"""Views: a scene as it might also have been photographed.

Whole scenes are altered, not crops, so negatives are resampled exactly as positives are, and a
classifier cannot tell them apart by blur.
"""

import math
import threading
from dataclasses import dataclass

import cv2
import numpy as np

from detector.learning.plan import Augmentation
from detector.learning.scenes import Scene
from detector.scanning import boxes as geometry
from detector.scanning.cascade import Candidates, gather, run_stages
from detector.scanning.component import Component, SizeRange
from detector.scanning.dense import scan_levels
from detector.scanning.pyramid import Pyramid

MOST_SCANNED_PIXELS = 8_000_000
"""Even an unaltered view shows only a part of a scene whose finest level would be larger."""

LEAST_VISIBLE = 0.68


@dataclass(frozen=True, eq=False)
class View:
    """An altered scene, with its boxes and the heights to scan in the view's own pixels.

    `share` is how much of the scene's windows it holds.
    """

    scene: Scene
    pyramid: Pyramid
    objects: np.ndarray
    ignored: np.ndarray
    others: np.ndarray
    low: float
    high: float
    share: float

    def candidates(self, component: Component) -> Candidates:
        found = scan_levels(self.pyramid, component.searches(self.low, self.high))
        return run_stages(self.pyramid, component.stages, gather(found))


class Viewer:
    """Makes views. It keeps scenes, no larger than the windows need, while they fit its budget.

    Args:
        scan_height: the height of an object in a template.
        crop_height: its greatest height in any window.
    """

    def __init__(self, sizes: SizeRange, scan_height: float, crop_height: float, cache_bytes: int) -> None:
        self._sizes, self._scan_height, self._crop_height = sizes, scan_height, crop_height
        self._cache: dict[Scene, np.ndarray] = {}
        self._room = cache_bytes
        self._lock = threading.Lock()

    def view(self, scene: Scene, augmentation: Augmentation | None, random: np.random.Generator) -> View:
        low, high = self._sizes.for_image(scene.width, scene.height)
        if scene.is_crop:  # its own scale is arbitrary
            height = geometry.sizes(np.vstack([scene.objects, scene.others]))[0, 1]
            low, high = height / 1.6, height * 1.6
        zoom = min(self._crop_height / low, 1.0)
        pixels = self._pixels(scene, zoom)
        factors = np.tile([pixels.shape[1] / scene.width, pixels.shape[0] / scene.height], 2)
        boxes = np.vstack([scene.objects, scene.ignored, scene.others]) * factors
        count, low, high = len(scene.objects), low * zoom, high * zoom
        area = (augmentation.pixels if augmentation else MOST_SCANNED_PIXELS) * (low / self._scan_height) ** 2
        share = min(area / (pixels.size / 3), 1.0)
        pixels, boxes = _part(pixels, boxes, count, area, random)
        # A part that grew to hold a large object is scanned coarsely.
        low *= max(math.sqrt(pixels.size / 3 / area), 1.0)
        if augmentation is not None:
            pixels, boxes = _reshape(pixels, boxes, count, low, augmentation, random)
            pixels = _retouch(pixels, augmentation, random)
        objects, ignored, others = np.split(boxes, [count, count + len(scene.ignored)])
        frame = np.array([[0, 0, pixels.shape[1], pixels.shape[0]]])
        visible = geometry.covered(objects, frame)[:, 0] >= LEAST_VISIBLE
        return View(
            scene,
            Pyramid(pixels),
            objects[visible],
            np.vstack([ignored, objects[~visible]]),
            others,
            low,
            high,
            share,
        )

    def _pixels(self, scene: Scene, zoom: float) -> np.ndarray:
        pixels = self._cache.get(scene)
        if pixels is None:
            pixels = scene.read()
            if zoom < 1:
                pixels = _shrink(pixels, zoom)
            with self._lock:
                if pixels.nbytes <= self._room:
                    self._cache[scene] = pixels
                    self._room -= pixels.nbytes
        return pixels


def _shrink(pixels: np.ndarray, zoom: float) -> np.ndarray:
    height, width = pixels.shape[:2]
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    return Pyramid(pixels).crops(np.array([[0, 0, width, height]]), *size)[0]


def _part(
    pixels: np.ndarray, boxes: np.ndarray, count: int, area: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    size = np.array(pixels.shape[1::-1])
    if size.prod() <= area:
        return pixels, boxes
    part = np.ceil(size * math.sqrt(area / size.prod()))
    centre = size * random.random(2)
    if count:
        chosen = boxes[[random.integers(count)]]
        part = np.minimum(np.maximum(part, np.ceil(1.5 * geometry.sizes(chosen)[0])), size)
        centre = geometry.centres(chosen)[0] + (part - geometry.sizes(chosen)[0]) * random.uniform(
            -0.4, 0.4, 2
        )
    corner = np.clip(centre - part / 2, 0, size - part).astype(int)
    return _cut(pixels, boxes, *corner, *(corner + part.astype(int)))


def _cut(
    pixels: np.ndarray, boxes: np.ndarray, left: int, top: int, right: int, bottom: int
) -> tuple[np.ndarray, np.ndarray]:
    return pixels[top:bottom, left:right], boxes - (left, top, left, top)


def _reshape(
    pixels: np.ndarray,
    boxes: np.ndarray,
    count: int,
    low: float,
    how: Augmentation,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    if random.random() < how.shrink:  # small objects are blurrier than large ones made small by the pyramid
        smallest = geometry.sizes(boxes[:count])[:, 1].min() if count else 3 * low
        zoom = min(low / smallest, 1.0) ** math.sqrt(random.random())
        shrunk = _shrink(pixels, zoom)
        pixels, boxes = shrunk, boxes * np.tile(np.divide(shrunk.shape[1::-1], pixels.shape[1::-1]), 2)
    height, width = pixels.shape[:2]
    angle = math.radians(random.uniform(-how.rotate, how.rotate)) * (random.random() < 0.7)
    stretch = math.exp(random.uniform(-0.05, 0.05))
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    linear = turn * (stretch * (-1 if how.mirror and random.random() < 0.5 else 1), 1 / stretch)
    size, middle = (width, height), np.array([width, height]) / 2
    shift = middle - 0.5 - linear @ (middle - 0.5)  # OpenCV counts from the first pixel's centre
    pixels = cv2.warpAffine(pixels, np.column_stack([linear, shift]), size, borderMode=cv2.BORDER_REPLICATE)
    # A box turns with the ellipse inside it; its corners would make it far too loose.
    extents = np.sqrt(geometry.sizes(boxes) ** 2 @ (linear**2).T)
    boxes = geometry.around((geometry.centres(boxes) - middle) @ linear.T + middle, extents)
    if count and random.random() < how.cut:
        side, box = int(random.integers(4)), boxes[random.integers(count)]
        edges = [0, 0, *size]
        edges[side] = int(
            np.clip(box[side] + (box[side - 2] - box[side]) * random.uniform(-0.05, 0.3), 0, size[side % 2])
        )
        if min(edges[2] - edges[0], edges[3] - edges[1]) >= 8:
            pixels, boxes = _cut(pixels, boxes, *edges)
    return pixels, boxes


def _retouch(pixels: np.ndarray, how: Augmentation, random: np.random.Generator) -> np.ndarray:
    """Another exposure, and at times no colour, or blur, noise or heavy compression."""
    levels = (np.arange(256)[:, None] / 255) ** math.exp(how.exposure * random.normal(0, 0.2))
    levels = 0.5 + (levels - 0.5) * math.exp(how.exposure * random.normal(-0.05, 0.15))
    levels = levels * np.exp(how.exposure * (random.normal(0, 0.08) + random.normal(0, 0.025, 3)))
    pixels = cv2.LUT(pixels, np.clip(levels * 255 + 0.5, 0, 255).astype(np.uint8)[None])
    if random.random() < how.degrade:
        kind = random.integers(3)
        if kind == 0:
            pixels = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.5, 1.2))
        elif kind == 1:
            noise = random.standard_normal((61, 67, 1), np.float32) * random.uniform(2, 10)
            tiled = np.tile(noise.astype(np.int16), (len(pixels) // 61 + 1, pixels.shape[1] // 67 + 1, 3))
            pixels = cv2.add(pixels, tiled[: len(pixels), : pixels.shape[1]], dtype=cv2.CV_8U)
        else:
            packed = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(25, 70))])[1]
            pixels = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    if random.random() < how.grey:
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return pixels
