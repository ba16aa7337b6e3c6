"""TIFFs from scientific tools that Pillow refuses or misreads: floats, signed and 32-bit values, planes."""

import os
from typing import BinaryIO

import numpy as np
import tifffile

from detector.io.limits import over_limit
from detector.io.orientation import TURNS, turned_array, turned_size
from detector.io.picture import Picture
from detector.io.pixels import decode_in_depth, to_rgb
from detector.io.unreadable import UnreadableError, explained

_KINDS = (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.MINISWHITE, tifffile.PHOTOMETRIC.RGB)


class TiffArrays:
    """An open TIFF, with the methods of an ImageFile."""

    def __init__(self, path: str | os.PathLike[str], stream: BinaryIO, max_pixels: int) -> None:
        self._path, self._stream, self._max_pixels = path, stream, max_pixels
        stream.seek(0)
        with explained(path):
            pages = tifffile.TiffFile(stream, name="image.tif").pages
            self._pages = [page.aspage() for page in pages]
        if not self._pages:
            raise UnreadableError(path, "the image is damaged (it has no page)")

    def size(self) -> tuple[int, int]:
        first = self._pages[0]
        return turned_size((first.imagewidth, first.imagelength), _orientation(first))

    def pages(self) -> list[int]:
        return [index for index, page in enumerate(self._pages) if index == 0 or not page.is_reduced]

    def read(self, page: int = 0, scale: float = 1.0) -> Picture:
        stored = self._pages[page]
        width, height = stored.imagewidth, stored.imagelength
        with explained(self._path):
            if width * height > self._max_pixels:
                raise UnreadableError(self._path, over_limit(self._max_pixels, (width, height)))
            fits = stored.imagedepth == 1 and stored.samplesperpixel <= 4 and width * height > 0
            if not (stored.photometric in _KINDS and fits and stored.dtype and stored.dtype.kind in "buif"):
                raise UnreadableError(
                    self._path, "this kind of TIFF is not supported; save it as grey or RGB"
                )
            values = self._upright_values(page)
            if values.shape[2] in (2, 4) and not any(stored.extrasamples):  # a last channel that is not alpha
                values = values[:, :, :-1]
            if stored.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
                grey = values[:, :, 0]
                values[:, :, 0] = 1 - grey if grey.dtype.kind == "f" else ~grey
            return Picture(to_rgb(values, any_range=True), values.shape[1], values.shape[0], format="TIFF")

    def _upright_values(self, page: int) -> np.ndarray:
        """(height, width, samples). tifffile alone lacks LZW and some predictors, which OpenCV has."""
        stored = self._pages[page]
        try:
            planes = stored.asarray(squeeze=False, maxworkers=1)[:, 0]
        except (ValueError, ImportError, NotImplementedError) as error:
            in_planes = stored.samplesperpixel > 1 and stored.planarconfig == tifffile.PLANARCONFIG.SEPARATE
            if "imagecodecs" not in str(error) and not isinstance(error, ImportError):
                raise
            values = None if in_planes else decode_in_depth(self._stream, page)
            if values is None:
                cause = "this TIFF's compression needs a further package: pip install imagecodecs"
                raise UnreadableError(self._path, cause) from error
            return values
        values = np.moveaxis(planes, 0, -1).reshape(stored.imagelength, stored.imagewidth, -1)
        return turned_array(values, _orientation(stored))


def _orientation(page: tifffile.TiffPage) -> int:
    value = page.tags.valueof("Orientation", 1)
    return int(value) if value in TURNS else 1
