"""A labelled data set, whatever format it came from. Pixels are read only when asked for."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from detector.io.images import ImageSource, read_image

UNNAMED = "object"
"""The class of boxes and crops whose format gives them no name."""


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """One scene and its boxes.

    Attributes:
        name: what messages and reports call it.
        xyxy: (n, 4) edges in pixels of the upright image; they may reach outside it.
        labels: (n,) class names.
        ignored: (n,) true for ignore, crowd and difficult boxes, which are neither right nor wrong.
        background: it is known to hold no object at all, even where other labels are partial.
        partial: it may hold objects that have no box, so it must give no negatives.
        size: the upright width and height, where a reader has measured them.
        difficult: (n,) true for the ignored boxes that hold one object each, and not a crowd or a region.
    """

    source: ImageSource
    name: str
    xyxy: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, str))
    ignored: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    background: bool = False
    partial: bool = False
    size: tuple[int, int] | None = None
    difficult: np.ndarray | None = None

    def read(self) -> np.ndarray:
        """The upright image, as (height, width, 3) uint8."""
        return read_image(self.source)

    def objects(self, label: str) -> np.ndarray:
        return self.xyxy[(self.labels == label) & ~self.ignored]

    def ignored_boxes(self, label: str, difficult: bool | None = None) -> np.ndarray:
        """All, or those that are or are not `difficult`. One without a class holds for every class."""
        chosen = ((self.labels == label) | (self.labels == UNNAMED)) & self.ignored
        if difficult is not None:
            chosen &= difficult == (False if self.difficult is None else self.difficult)
        return self.xyxy[chosen]


@dataclass
class Dataset:
    """Scenes with boxes, crops that an object fills, or both.

    Attributes:
        crops: for each class, its positive crops.
        negative_crops: crops that show no object.
        problems: a sentence for each thing that was mended or skipped while reading.
        origins: for each format that was read, the files that were in it.
    """

    images: list[LabelledImage] = field(default_factory=list)
    crops: dict[str, list[ImageSource]] = field(default_factory=dict)
    negative_crops: list[ImageSource] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    origins: dict[str, list[str]] = field(default_factory=dict)

    def counts(self) -> dict[str, int]:
        """The number of objects of each class that has any, by name."""
        counts = Counter(str(label) for image in self.images for label in image.labels[~image.ignored])
        counts.update({label: len(crops) for label, crops in self.crops.items()})
        return {label: count for label, count in sorted(counts.items()) if count}
