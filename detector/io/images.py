"""Reading images as a viewer shows them."""

import os

import numpy as np
from PIL import Image, ImageOps

ImageSource = str | os.PathLike[str] | Image.Image | np.ndarray


def read_image(source: ImageSource) -> np.ndarray:
    """The upright image, as contiguous (height, width, 3) uint8."""
    if isinstance(source, np.ndarray):
        source = Image.fromarray(source)
    image = source if isinstance(source, Image.Image) else Image.open(source)
    return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
