"""Reading images as a viewer shows them."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from detector.base.errors import InvalidValueError
from detector.io.jpeg_ending import with_end_marker
from detector.io.limits import over_limit, pillow_allowing, pixel_limit
from detector.io.orientation import TURNS, pending_orientation, turned_size
from detector.io.picture import ImageFile, Picture
from detector.io.pixels import bands, decode_in_depth, to_rgb
from detector.io.unreadable import UnreadableError, explained, require_readable

ImageSource = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "PNG": (".png",),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "PPM": (".ppm", ".pgm", ".pbm", ".pnm"),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "AVIF": (".avif",),
    "JPEG2000": (".jp2", ".j2k"),
    "TGA": (".tga",),
    "HEIF": (".heic", ".heif", ".hif"),
}
"""Pillow's name and the suffixes of each format. It has others, but some of them run outside programs."""

IMAGE_SUFFIXES = frozenset(suffix for suffixes in FORMATS.values() for suffix in suffixes)

_TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_IN_MEMORY = "the image"


def read_image(source: ImageSource) -> np.ndarray:
    """The upright image, as contiguous (height, width, 3) uint8. Of several pages, the first."""
    if isinstance(source, np.ndarray):
        return to_rgb(source)
    if isinstance(source, Image.Image):
        with explained(getattr(source, "filename", "") or _IN_MEMORY), pillow_allowing(pixel_limit()):
            return _upright_rgb(source)
    if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview):
        raise InvalidValueError(
            f"An image is a path, a file's bytes, a Pillow image or an array, not {type(source).__name__}."
        )
    with open_image(source) as file:
        return file.read().pixels


def image_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """The upright width and height, from the file's header alone."""
    with open_image(path) as file:
        return file.size()


@contextmanager
def open_image(path: str | os.PathLike[str] | bytes, max_pixels: int | None = None) -> Iterator[ImageFile]:
    """The file or its bytes, with nothing decoded yet. Whatever is wrong with it raises UnreadableError."""
    if not isinstance(path, str | os.PathLike):
        if not path:
            raise UnreadableError(_IN_MEMORY, "it has no bytes")
        yield _choose_reader(_IN_MEMORY, io.BytesIO(path), pixel_limit(max_pixels))
        return
    require_readable(path)
    with explained(path):
        stream = open(path, "rb")  # noqa: PTH123, SIM115 - only the opening is explained
    with stream:
        yield _choose_reader(path, stream, pixel_limit(max_pixels))


def _choose_reader(path: str | os.PathLike[str], stream: BinaryIO, max_pixels: int) -> ImageFile:
    try:
        return _PillowFile(path, stream, max_pixels)
    except UnreadableError as error:
        stream.seek(0)
        if stream.read(4) not in _TIFF_MARKS or not isinstance(error.__cause__, UnidentifiedImageError):
            raise
    return _tiff_arrays(path, stream, max_pixels)


def _tiff_arrays(path: str | os.PathLike[str], stream: BinaryIO, max_pixels: int) -> ImageFile:
    from detector.io.tiff_arrays import TiffArrays

    return TiffArrays(path, stream, max_pixels)


class _PillowFile:
    """The ImageFile for all but a few kinds of TIFF."""

    def __init__(self, path: str | os.PathLike[str], stream: BinaryIO, max_pixels: int) -> None:
        self._path, self._stream, self._max_pixels = path, stream, max_pixels
        with self._reading():
            self._image = self._identify()

    def size(self) -> tuple[int, int]:
        return turned_size(self._image.size, pending_orientation(self._image))

    def pages(self) -> list[int]:
        """A damaged page is listed, and is the last."""
        pages = [0]
        index = 0
        while self._image.format == "TIFF":
            index += 1
            try:
                self._image.seek(index)
            except EOFError:
                break
            except Exception:
                self._image = self._identify()
                return [*pages, index]
            is_thumbnail = self._image.getexif().get(ExifTags.Base.NewSubfileType) in (1, 3, 5)
            if not is_thumbnail:
                pages.append(index)
        return pages

    def read(self, page: int = 0, scale: float = 1.0) -> Picture:
        """A JPEG is decoded at a half, a quarter or an eighth if that leaves at least `scale`."""
        image = self._image
        with self._reading():
            if image.format == "TIFF":
                image.seek(page)
                if _is_misread(image):
                    return self._as_arrays.read(page)
            width, height = self.size()
            if width * height > self._max_pixels:
                raise UnreadableError(self._path, over_limit(self._max_pixels, (width, height)))
            reduction = _reduce(image, scale)
            is_deep = image.mode in ("RGB", "RGBA") and ";16" in str(getattr(image, "tile", [])[:1])
            try:
                pixels = _upright_rgb(image)
            except OSError:
                if not self._end_jpeg():
                    raise
                return self.read(page, scale)
            if is_deep:
                pixels = self._deep_colour(page, pixels)
        profile = image.info.get("icc_profile") if image.mode not in ("CMYK", "LAB") else None
        if image.format != "TIFF" or not getattr(image, "is_animated", False):
            image.close()  # frees Pillow's copy of the pixels
        format_name = "JPEG" if image.format == "MPO" else image.format
        return Picture(pixels, width, height, reduction, format_name, profile)

    @cached_property
    def _as_arrays(self) -> ImageFile:
        return _tiff_arrays(self._path, self._stream, self._max_pixels)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with explained(self._path), pillow_allowing(self._max_pixels):
            try:
                yield
            except Image.DecompressionBombError as error:
                raise UnreadableError(self._path, over_limit(self._max_pixels)) from error

    def _identify(self) -> Image.Image:
        self._stream.seek(0)
        header = self._stream.read(32)
        if header[4:8] == b"ftyp" and header[8:12] in _HEIF_BRANDS and b"avif" not in header:
            try:
                import pillow_heif
            except ImportError:
                cause = "HEIC needs the heic extra: pip install 'kernel-detector[heic]'"
                raise UnreadableError(self._path, cause) from None
            pillow_heif.register_heif_opener()
            return Image.open(self._stream, formats=["HEIF"])
        return Image.open(self._stream, formats=[name for name in FORMATS if name != "HEIF"])

    def _end_jpeg(self) -> bool:
        """Go on with a properly ended copy, if this is a JPEG that lacks nothing else."""
        if self._image.format not in ("JPEG", "MPO"):
            return False
        self._stream.seek(0)
        content = self._stream.read()
        ended = with_end_marker(content)
        if ended is None or ended == content:
            return False
        self._stream = io.BytesIO(ended)
        self._image = self._identify()
        return True

    def _deep_colour(self, page: int, coarse: np.ndarray) -> np.ndarray:
        """Pillow keeps the top byte of 16-bit colour, which is too little if the image is dim."""
        dark, bright = np.percentile(coarse[::4, ::4], [1, 99])
        if bright - dark >= 64 or _is_in_planes(self._image):
            return coarse
        values = decode_in_depth(self._stream, page)
        if values is None or values.shape[2] < 3 or values.dtype != np.uint16:
            return coarse
        fine = Image.fromarray(to_rgb(values))
        pixels = _upright_rgb(fine, pending_orientation(self._image))
        return pixels if pixels.shape == coarse.shape else coarse


def _is_misread(image: Image.Image) -> bool:
    """The TIFFs of 16 bits and more that Pillow opens, and then garbles."""
    tags, tag = getattr(image, "tag_v2", {}), ExifTags.Base
    if max(tags.get(tag.BitsPerSample, (1,))) < 16:
        return False
    if image.mode in ("I", "F"):
        is_unsigned = tags.get(tag.SampleFormat, (1,))[0] == 1
        if is_unsigned or getattr(tags, "prefix", b"") == b"MM":  # MM is big-endian
            return True
    if _is_in_planes(image):  # it reads these if they are compressed, and only it can undo LZW on them
        return image.info.get("compression") != "tiff_lzw"
    return bool(tags.get(tag.PhotometricInterpretation) == 0)  # zero is white


def _is_in_planes(image: Image.Image) -> bool:
    tags = getattr(image, "tag_v2", {})
    return tags.get(ExifTags.Base.PlanarConfiguration) == 2 and image.mode in ("RGB", "RGBA")


def _reduce(image: Image.Image, scale: float) -> int:
    reduction = max((n for n in (2, 4, 8) if n * scale <= 1 and n <= min(image.size)), default=1)
    if reduction == 1 or image.format not in ("JPEG", "MPO"):
        return 1
    width = image.width
    drafted = image.draft(None, (width // reduction, image.height // reduction))
    return round(width / drafted[1][2]) if drafted else 1


def _upright_rgb(image: Image.Image, orientation: int | None = None) -> np.ndarray:
    """Converts and turns a band at a time, so that a huge image is held twice and no more."""
    orientation = orientation or pending_orientation(image)
    image.load()
    if image.mode.startswith(("I", "F")):
        turned = image.transpose(TURNS[orientation]) if orientation in TURNS else image
        return to_rgb(np.asarray(turned), any_range=True)

    sideways, backwards = orientation >= 5, orientation in (3, 4, 7, 8)
    width, height = turned_size(image.size, orientation)
    pixels = np.empty((height, width, 3), np.uint8)
    for rows in bands(height, width):
        start, stop = (height - rows.stop, height - rows.start) if backwards else (rows.start, rows.stop)
        band = image
        if stop - start < height:
            band = image.crop((start, 0, stop, width) if sideways else (0, start, width, stop))
        if orientation in TURNS:
            band = band.transpose(TURNS[orientation])
        pixels[rows] = np.asarray(_opaque_rgb(band))
    return pixels


def _opaque_rgb(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    layer = image.convert("RGBA")
    page = Image.new("RGB", image.size, "white")
    page.paste(layer, mask=layer)
    return page
