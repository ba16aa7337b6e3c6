"""Built-in backgrounds, for when the data holds positives alone."""

import cv2
import numpy as np
import skimage.data

PHOTOS = ("brick", "coffee", "chelsea", "coins", "grass", "gravel", "moon", "page", "rocket", "text")
CLUTTER_IMAGES = 20


def stock_backgrounds() -> list[np.ndarray]:
    """Sample photos that come with scikit-image, and pictures of random overlapping shapes."""
    random = np.random.default_rng(0)
    return [getattr(skimage.data, name)() for name in PHOTOS] + [
        _clutter(random) for _ in range(CLUTTER_IMAGES)
    ]


def _clutter(random: np.random.Generator, side: int = 320) -> np.ndarray:
    """Dead leaves: shapes of power-law sizes, whose edge statistics are close to those of photos."""
    image = np.full((side, side, 3), 128, np.uint8)
    for radius in np.sort(np.minimum(3 / random.random(600) ** 0.8, side))[::-1]:
        colour = np.clip(random.uniform(0, 255) + random.normal(0, 25, 3), 0, 255).tolist()
        size = 2 * radius * np.exp(random.normal(0, 0.6, 2))
        shape = (
            random.uniform(0, side, 2).tolist(),
            size.tolist(),
            random.choice([0.0, random.uniform(0, 180)]),
        )
        if random.random() < 0.5:
            cv2.ellipse(image, shape, colour, -1, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(image, cv2.boxPoints(shape).astype(np.int32), colour, cv2.LINE_AA)
    return image
