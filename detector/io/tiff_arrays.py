"""TIFFs from scientific tools that Pillow cannot read: doubles, float colour, 16-bit colour in planes."""

import os
from typing import BinaryIO

import numpy as np
import tifffile

from detector.io.limits import over_limit
from detector.io.picture import Picture
from detector.io.pixels import to_rgb
from detector.io.unreadable import UnreadableError, explained


class TiffArrays:
    """An open TIFF, with the methods of an ImageFile."""

    def __init__(self, path: str | os.PathLike[str], stream: BinaryIO, max_pixels: int) -> None:
        self._path, self._max_pixels = path, max_pixels
        stream.seek(0)
        with explained(path):
            pages = tifffile.TiffFile(stream, name="image.tif").pages
            self._pages = [page.aspage() for page in pages]
        if not self._pages:
            raise UnreadableError(path, "the image is damaged (it has no page)")

    def size(self) -> tuple[int, int]:
        return self._pages[0].imagewidth, self._pages[0].imagelength

    def pages(self) -> list[int]:
        return [index for index, page in enumerate(self._pages) if index == 0 or not page.is_reduced]

    def read(self, page: int = 0, scale: float = 1.0) -> Picture:
        stored = self._pages[page]
        width, height = stored.imagewidth, stored.imagelength
        with explained(self._path):
            if width * height > self._max_pixels:
                raise UnreadableError(self._path, over_limit(self._max_pixels, (width, height)))
            is_plain = stored.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
            is_upright = stored.tags.valueof("Orientation", 1) == 1
            fits = stored.imagedepth == 1 and stored.samplesperpixel <= 4 and width * height > 0
            if not (is_plain and is_upright and fits and stored.dtype and stored.dtype.kind in "buif"):
                raise UnreadableError(
                    self._path, "this kind of TIFF is not supported; save it as grey or RGB"
                )
            planes = stored.asarray(squeeze=False, maxworkers=1)[:, 0]
            values = np.moveaxis(planes, 0, -1).reshape(height, width, -1)
            if values.shape[2] in (2, 4) and not any(stored.extrasamples):  # a last channel that is not alpha
                values = values[:, :, :-1]
            return Picture(to_rgb(values, any_range=True), width, height, format="TIFF")
