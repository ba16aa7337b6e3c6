"""Labelled windows of one size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Windows:
    """Parallel arrays. Index it with a mask or with numbers to take a part.

    Attributes:
        pixels: uint8, (n, height, width) or (n, height, width, 3).
        y: +1 for an object, -1 for none.
        groups: windows cut from one image, or from its near-duplicates, share a number.
        names: where each came from.
        sources, boxes: each one's image, and its place there. The place of a crop is NaN.
    """

    pixels: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    names: np.ndarray
    sources: np.ndarray
    boxes: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Windows"]) -> "Windows":
        """All the parts' windows, in colour if any part is. No two parts share a group."""
        colour = any(part.pixels.ndim == 4 for part in parts)
        pixels = [_as_colour(part.pixels) if colour else part.pixels for part in parts]
        starts = np.cumsum([0, *(part.groups.max(initial=-1) + 1 for part in parts[:-1])])
        return cls(
            np.concatenate(pixels),
            np.concatenate([part.y for part in parts]),
            np.concatenate([part.groups + start for part, start in zip(parts, starts, strict=True)]),
            *(np.concatenate([vars(part)[key] for part in parts]) for key in ("names", "sources", "boxes")),
        )

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: np.ndarray | slice) -> "Windows":
        return Windows(*(column[index] for column in vars(self).values()))

    def counts(self) -> dict[str, int]:
        positives = int((self.y > 0).sum())
        return {
            "positives": positives,
            "negatives": len(self) - positives,
            "images": len(np.unique(self.groups)),
        }


def _as_colour(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 4 else np.broadcast_to(pixels[..., None], (*pixels.shape, 3))
