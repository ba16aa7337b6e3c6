"""Images as the page shows them.

They are decoded here rather than by the browser, so that every format shows, and is turned
exactly as the detector and the trainer see it.
"""

import io
import math
from pathlib import Path

from PIL import Image

from detector.batch.memory import reserving
from detector.io.images import open_image
from detector.io.limits import DEFAULT_MAX_PIXELS

THUMBNAIL_SIDE = 256
PICTURE_SIDE = 8192


def preview(path: Path, longest_side: int) -> bytes:
    """The upright image as a JPEG, reduced if it is larger than this."""
    with open_image(path) as file, reserving(min(math.prod(file.size()), DEFAULT_MAX_PIXELS)):
        picture = file.read(scale=longest_side / max(file.size()))
        image = Image.fromarray(picture.pixels)
        image.thumbnail((longest_side, longest_side))
    encoded = io.BytesIO()
    quality = 80 if longest_side <= THUMBNAIL_SIDE else 93
    image.save(encoded, "JPEG", quality=quality, subsampling=0, icc_profile=picture.profile)
    return encoded.getvalue()
