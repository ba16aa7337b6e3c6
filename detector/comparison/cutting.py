"""From a data set's crops and scenes to windows of one size."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from detector.base.cores import in_parallel
from detector.base.progress import Progress, silent
from detector.comparison.windows import Windows
from detector.io.dataset import Dataset, LabelledImage
from detector.io.images import ImageSource, read_image
from detector.io.unreadable import UnreadableError
from detector.scanning import boxes as geometry
from detector.scanning.pyramid import Pyramid

_MOST_OVERLAP = 0.3
_DRAWS_PER_NEGATIVE = 4
# Crops that `detector detect --crops` and Roboflow write start with their image's name, suffix and all.
_IMAGE_OF_CROP = re.compile(r"(.+?[._](?:jpe?g|png|bmp|tiff?|webp|heic))[-._]", re.IGNORECASE)


@dataclass
class Cutter:
    """Cuts the windows of one class, and notes what it had to resize or skip.

    Attributes:
        partial_labels: take negatives only from scenes that are known to hold no object.
    """

    label: str
    width: int
    height: int
    partial_labels: bool = False
    progress: Progress = silent
    notices: list[str] = field(default_factory=list)

    def crops(self, dataset: Dataset) -> Windows:
        """Equal crops share a group, and so do those whose file names start with the same image's."""
        sources = [(crop, 1, n) for n, crop in enumerate(dataset.crops.get(self.label, []))]
        sources += [(crop, -1, n) for n, crop in enumerate(dataset.negative_crops)]
        windows, y, groups, names, kept = [], [], [], [], []
        sizes: Counter[tuple[int, ...]] = Counter()
        numbers: dict[str | bytes, int] = {}
        for done, (source, sign, index) in enumerate(sources, 1):
            self.progress("Reading crops", done, len(sources))
            if (crop := self._read(source)) is None:
                continue
            sizes[crop.shape[:2]] += 1
            if crop.shape[:2] != (self.height, self.width):
                whole = np.array([[0, 0, crop.shape[1], crop.shape[0]]])
                crop = Pyramid(crop).crops(whole, self.width, self.height)[0]
            name = _file_name(source) or f"{'positive' if sign > 0 else 'negative'} {index}"
            origin = _IMAGE_OF_CROP.match(Path(name).name)
            key = origin[1] if origin else hashlib.sha1(crop.tobytes()).digest()
            windows.append(crop)
            y.append(sign)
            groups.append(numbers.setdefault(key, len(numbers)))
            names.append(name)
            kept.append(source)
        if resized := len(windows) - sizes[self.height, self.width]:
            shapes = f"come in {len(sizes):,} sizes" if len(sizes) > 1 else "have another size"
            self.notices.append(
                f"The crops {shapes}: {resized:,} were resized to {self.width}x{self.height}."
            )
        return self._windows(windows, y, groups, names, kept, np.full((len(y), 4), np.nan))

    def scenes(
        self, images: Sequence[LabelledImage], negatives: int, seed: Sequence[int], groups: Sequence[int] = ()
    ) -> Windows:
        """Every object, and about that many random windows that overlap none by much.

        `groups` has a number for each image. Without it, each is a group of its own.
        """
        if not images:
            return self._windows([], [], [], [], [], np.zeros((0, 4)))
        heights = geometry.sizes(np.vstack([self._objects(image) for image in images]))[:, 1]
        usual = np.quantile(heights, [0.05, 0.95]) if len(heights) else np.array([self.height, np.inf])
        each = -(-negatives // max(sum(map(self.gives_negatives, images)), 1))

        def cut(index: int) -> Windows:
            image = images[index]
            boxes = self._objects(image)
            count = each if self.gives_negatives(image) else 0
            if not (len(boxes) or count) or (pixels := self._read(image.source)) is None:
                return self._windows([], [], [], [], [], np.zeros((0, 4)))
            others = self._draw_negatives(
                image, pixels.shape, count, usual, np.random.default_rng([*seed, index])
            )
            y = [1] * len(boxes) + [-1] * len(others)
            boxes = np.vstack([boxes, others])
            names = [f"{image.name} at {left:.0f}, {top:.0f}" for left, top in boxes[:, :2]]
            return self._windows(
                Pyramid(pixels).crops(boxes, self.width, self.height),
                y,
                [0] * len(y),
                names,
                [image.source] * len(y),
                boxes,
            )

        parts = in_parallel(cut, range(len(images)), partial(self.progress, "Cutting windows"))
        numbers = np.repeat(groups or range(len(parts)), list(map(len, parts)))
        return replace(Windows.join(parts), groups=numbers)

    def gives_negatives(self, image: LabelledImage) -> bool:
        return image.background or not (self.partial_labels or image.partial)

    def _objects(self, image: LabelledImage) -> np.ndarray:
        """Each box's centre and area in the window's shape, as a scan would meet it."""
        boxes = image.objects(self.label)
        scales = np.sqrt(geometry.sizes(boxes).prod(1, keepdims=True) / (self.width * self.height))
        return geometry.around(geometry.centres(boxes), scales * (self.width, self.height))

    def _draw_negatives(
        self,
        image: LabelledImage,
        shape: tuple[int, ...],
        count: int,
        usual: np.ndarray,
        random: np.random.Generator,
    ) -> np.ndarray:
        """Boxes as tall as the objects usually are, so that sharpness does not give the class away."""
        tallest = min(usual[1], shape[0], shape[1] * self.height / self.width)
        shortest = min(usual[0], tallest / 2)
        heights = np.exp(random.uniform(np.log(shortest), np.log(tallest), (_DRAWS_PER_NEGATIVE * count, 1)))
        sizes = heights * (self.width / self.height, 1)
        corners = random.random(sizes.shape) * ((shape[1], shape[0]) - sizes)
        boxes = np.hstack([corners, corners + sizes])
        objects = np.vstack([image.xyxy[image.labels == self.label], self._objects(image)])
        overlaps = np.hstack(
            [geometry.iou(boxes, objects), geometry.covered(boxes, image.ignored_boxes(self.label))]
        )
        return boxes[overlaps.max(1, initial=0) < _MOST_OVERLAP][:count]

    def _read(self, source: ImageSource) -> np.ndarray | None:
        try:
            return read_image(source)
        except UnreadableError as error:
            self.notices.append(f"{error} It was skipped.")
            return None

    def _windows(
        self,
        pixels: Sequence[np.ndarray] | np.ndarray,
        y: list[int],
        groups: list[int],
        names: list[str],
        sources: list[ImageSource],
        boxes: np.ndarray,
    ) -> Windows:
        stack = np.asarray(pixels, np.uint8).reshape(len(y), self.height, self.width, 3)
        if (stack[..., 1:] == stack[..., :1]).all():
            stack = np.ascontiguousarray(stack[..., 0])
        return Windows(
            stack,
            np.array(y, np.int8),
            np.array(groups, int),
            np.array(names, object),
            np.fromiter(sources, object, len(y)),
            boxes,
        )


def _file_name(source: ImageSource) -> str:
    """A file's name with its folder's, or nothing for pixels in memory."""
    return "/".join(Path(source).parts[-2:]) if isinstance(source, str | os.PathLike) else ""
