"""Which way up an image is, by its EXIF orientation: 1 is upright, and from 5 on it lies on its side."""

import warnings

import numpy as np
from PIL import ExifTags, Image

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def recorded_orientation(image: Image.Image) -> int:
    try:
        # The PNG reader's own method would decode the whole image first.
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        return int(value) if value in TURNS else 1
    except Exception:  # viewers show an image whose metadata is damaged
        return 1


def pending_orientation(image: Image.Image) -> int:
    """The orientation that is still to be applied.

    Pillow turns a TIFF itself. It also copies the tag to whatever is made from an image, whether by
    `convert` or by `rotate`, so such an image is turned only if its shape shows that it has not been yet.
    """
    orientation = 1 if image.format == "TIFF" else recorded_orientation(image)
    if image.format or orientation == 1:
        return orientation
    width, height = _size_in_exif(image)
    if orientation >= 5 and width != height and image.width != image.height:
        return orientation if (width > height) == (image.width > image.height) else 1
    warnings.warn(
        "This Pillow image was made from a photo with an EXIF orientation, and may or may not have been "
        "turned since. It is taken as it is. Call PIL.ImageOps.exif_transpose on the photo to settle that.",
        stacklevel=2,
    )
    return 1


def turned_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    """The upright size from the stored one, or the other way round."""
    return size[::-1] if orientation >= 5 else size


def turned_array(stored: np.ndarray, orientation: int) -> np.ndarray:
    """The upright view of (height, width, channels) values."""
    values = stored.swapaxes(0, 1) if orientation >= 5 else stored
    return values[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _size_in_exif(image: Image.Image) -> tuple[int, int]:
    """The stored width and height as the camera wrote them, or zeros."""
    tag = ExifTags.Base
    try:
        exif = image.getexif()
        details = exif.get_ifd(ExifTags.IFD.Exif)
        width = details.get(tag.ExifImageWidth) or exif[tag.ImageWidth]
        return int(width), int(details.get(tag.ExifImageHeight) or exif[tag.ImageLength])
    except Exception:  # they are missing or damaged
        return 0, 0
