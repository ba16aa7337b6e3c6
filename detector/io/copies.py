"""Writing images that were made from an input. They carry its colour profile and none of its metadata."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from detector.io.ownership import writing_own

_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 92},
    "PNG": {"compress_level": 3},
    "TIFF": {"compression": "tiff_adobe_deflate"},
    "WEBP": {"quality": 92},
    "AVIF": {"quality": 85, "speed": 9, "max_threads": 1},
    "HEIF": {"quality": 70, "enc_params": {"preset": "ultrafast", "x265:pools": "none"}},
}

Append = Callable[[np.ndarray, float], None]
"""Adds RGB pixels to a file of several pictures, to be shown from a time in seconds."""


def write_image(
    path: Path, image: Image.Image, format_name: str, profile: bytes | None = None, tag: str = ""
) -> None:
    """Write atomically, in the format that Pillow knows by that name."""
    with writing_own(path, tag, durable=False) as draft:
        draft.write_bytes(encode_image(image, format_name, profile))


def encode_image(image: Image.Image, format_name: str, profile: bytes | None = None, **options: Any) -> bytes:
    """In memory, because Pillow's encoders take no notice when a full disk cuts their last write short."""
    if profile and profile[16:20] == b"GRAY":
        image, profile = _under_grey_profile(image, profile)
    options |= {"icc_profile": profile} if profile else {}
    image.info = {}
    encoded = io.BytesIO()
    image.save(encoded, format_name, **_OPTIONS.get(format_name, {}), **options)
    return encoded.getvalue()


def _under_grey_profile(image: Image.Image, profile: bytes) -> tuple[Image.Image, bytes | None]:
    """Such a profile holds only for a grey file, so a copy with colours painted on it becomes sRGB."""
    from PIL import ImageCms

    red, green, blue = image.split()
    if red == green == blue:
        return green, profile
    try:
        ramp = Image.frombytes("L", (256, 1), bytes(range(256)))
        shown = ImageCms.profileToProfile(
            ramp, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except ImageCms.PyCMSError:  # viewers ignore a damaged profile too
        return image, None
    return image.point(np.asarray(shown)[0].T.ravel().tolist()), None


@contextmanager
def writing_pages(path: Path, profile: bytes | None) -> Iterator[Append]:
    """A function that appends a page to a TIFF."""
    from PIL.TiffImagePlugin import AppendingTiffWriter

    with path.open("w+b") as file:
        pages = AppendingTiffWriter(file)

        def append(rgb: np.ndarray, time: float) -> None:
            pages.write(encode_image(Image.fromarray(rgb), "TIFF", profile))
            pages.newFrame()

        try:
            yield append
        finally:
            io.BytesIO.close(pages)  # or it would use the closed file when it is collected
