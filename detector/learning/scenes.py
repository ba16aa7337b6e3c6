"""Training scenes, whether they came as labelled images, crops or backgrounds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from detector.base.cores import in_parallel
from detector.base.errors import DetectorError
from detector.io.dataset import Dataset, LabelledImage
from detector.io.images import ImageSource, image_size, read_image
from detector.scanning import boxes as geometry

LEAST_IMAGES = 8
"""A class that fewer images show is not measured."""

CROP_MARGIN = 0.4
"""A crop is mirrored outwards by this share of its size, so that windows can move around on it."""


def _no_boxes() -> np.ndarray:
    return np.zeros((0, 4))


@dataclass(frozen=True, eq=False)
class Scene:
    """An image as the classes that are being learned see it.

    Attributes:
        others: boxes of other classes, which are sure not to be these.
        partial: it may hold unlabelled objects, so negatives come only from around its boxes.
        background: it surely holds no object, however confident a hit is.
        padding: for a crop, the pixels mirrored outwards along x and along y.
        classes: each object's index among the classes.
        group: scenes that show nearly the same picture share one.
    """

    source: ImageSource
    width: int
    height: int
    objects: np.ndarray = field(default_factory=_no_boxes)
    ignored: np.ndarray = field(default_factory=_no_boxes)
    others: np.ndarray = field(default_factory=_no_boxes)
    partial: bool = False
    background: bool = False
    padding: tuple[int, int] | None = None
    classes: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    group: int | None = None

    @property
    def is_crop(self) -> bool:
        return self.padding is not None

    @property
    def crop_box(self) -> np.ndarray:
        return np.vstack([self.objects, self.others])[:1]

    def only(self, kind: int) -> "Scene":
        """As one class sees it."""
        own = self.classes == kind
        others = np.vstack([self.others, self.objects[~own]])
        return replace(self, objects=self.objects[own], others=others, classes=0 * self.classes[own])

    def read(self) -> np.ndarray:
        pixels = read_image(self.source)
        if self.padding is None:
            return pixels
        x, y = self.padding
        return np.pad(pixels, ((y, y), (x, x), (0, 0)), "symmetric")


def scenes_of(
    dataset: Dataset, labels: str | Sequence[str], partial: bool, problems: list[str]
) -> list[Scene]:
    """The scenes that can teach these classes something. An unreadable one is noted in `problems`."""
    scenes, labels = [], [labels] if isinstance(labels, str) else list(labels)
    crops = [(crop, name) for name, group in dataset.crops.items() for crop in group]
    items: list[Any] = [*dataset.images, *crops, *((crop, None) for crop in dataset.negative_crops)]
    for item in items:
        try:
            if isinstance(item, LabelledImage):
                scene = _labelled_scene(item, labels, partial)
            else:
                scene = _crop_scene(item[0], labels.index(item[1]) if item[1] in labels else None)
        except DetectorError as error:
            problems.append(f"Skipped: {error}")
            continue
        if not scene.partial or len(scene.objects) or len(scene.others):
            scenes.append(scene)
    holders = [scene for scene in scenes if len(scene.objects)]
    if sum(map(_is_filled, holders)) > 0.8 * len(holders):  # these are crops in all but name
        return [_padded(scene) if _is_filled(scene) else scene for scene in scenes]
    return scenes


def readable(scenes: list[Scene], problems: list[str]) -> list[Scene]:
    """Those whose pixels can be decoded. The others are noted in `problems`."""

    def fault(scene: Scene) -> str | None:
        try:
            scene.read()
        except DetectorError as error:
            return f"Skipped: {error}"
        return None

    faults = in_parallel(fault, scenes)
    problems += filter(None, faults)
    return [scene for scene, problem in zip(scenes, faults, strict=True) if not problem]


def has_context(scenes: Sequence[Scene]) -> bool:
    """Crops show nothing around the object, so a model that learns mostly from them must not look there."""
    return 2 * sum(len(s.objects) for s in scenes if not s.is_crop) >= sum(len(s.objects) for s in scenes)


def _is_filled(scene: Scene) -> bool:
    area = geometry.sizes(scene.objects).prod(1).max(initial=0)
    return not scene.is_crop and len(scene.objects) == 1 and area > 0.75 * scene.width * scene.height


def _padded(scene: Scene) -> Scene:
    x, y = round(scene.width * CROP_MARGIN), round(scene.height * CROP_MARGIN)
    objects, ignored, others = (
        boxes + np.tile([x, y], 2) for boxes in (scene.objects, scene.ignored, scene.others)
    )
    size, partial = (scene.width + 2 * x, scene.height + 2 * y), bool(len(objects))
    return Scene(
        scene.source, *size, objects, ignored, others, partial, scene.background, (x, y), scene.classes
    )


def background_scene(source: ImageSource) -> Scene:
    return Scene(source, *_size_of(source), background=True)


def _size_of(source: ImageSource) -> tuple[int, int]:
    if isinstance(source, np.ndarray):
        return source.shape[1], source.shape[0]
    if isinstance(source, bytes) or hasattr(source, "getexif"):
        height, width = read_image(source).shape[:2]
        return width, height
    return image_size(source)


def _labelled_scene(image: LabelledImage, labels: list[str], partial: bool) -> Scene:
    groups = [image.objects(label) for label in labels]
    objects = np.vstack(groups)
    usable = geometry.sizes(objects).min(1) >= 2
    return Scene(
        image.source,
        *(image.size or _size_of(image.source)),
        objects=objects[usable],
        ignored=np.vstack([*map(image.ignored_boxes, labels), objects[~usable]]),
        others=image.xyxy[~np.isin(image.labels, labels) & ~image.ignored],
        partial=(partial or image.partial) and not image.background,
        background=image.background,
        classes=np.repeat(np.arange(len(labels)), [len(group) for group in groups])[usable],
    )


def _crop_scene(source: ImageSource, kind: int | None) -> Scene:
    width, height = _size_of(source)
    box = np.array([[0, 0, width, height]], float)
    if kind is not None:
        return _padded(Scene(source, width, height, objects=box, classes=np.array([kind])))
    return _padded(Scene(source, width, height, others=box, background=True))


def images_by_class(scenes: Sequence[Scene], class_count: int = 0) -> np.ndarray:
    return np.bincount(np.concatenate([np.unique(scene.classes) for scene in scenes]), minlength=class_count)


def deal_folds(scenes: Sequence[Scene], count: int) -> dict[Scene, int]:
    """Each scene's fold, in an order of which any first part shows every class. A group stays in one fold."""
    images, ranks, dealt = images_by_class(scenes), Counter[int](), Counter[int]()
    ranked, by_group = [], {}
    for scene in scenes:
        rarest = min(scene.classes, key=lambda kind: images[kind], default=len(images))
        group = scene if scene.group is None else scene.group
        if group not in by_group:
            by_group[group] = (dealt[rarest] + rarest) % count
            dealt[rarest] += 1
        ranked.append((ranks[rarest], rarest, scene, by_group[group]))
        ranks[rarest] += 1
    _, _, ordered, folds = zip(*sorted(ranked, key=lambda entry: entry[:2]), strict=True)
    shown = {fold for scene, fold in zip(ordered, folds, strict=True) if len(scene.objects)}
    numbers = np.unique(folds, return_inverse=True)[1] * (images.sum() >= count and len(shown) > 1)
    return dict(zip(ordered, numbers.tolist(), strict=True))
