"""Writing images that were made from an input. They carry its colour profile and none of its metadata."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from detector.io.atomic import replacing

_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 92},
    "PNG": {"compress_level": 3},
    "TIFF": {"compression": "tiff_adobe_deflate"},
    "WEBP": {"quality": 92},
    "AVIF": {"quality": 85, "speed": 9, "max_threads": 1},
    "HEIF": {"quality": 70, "enc_params": {"preset": "ultrafast", "x265:pools": "none"}},
}


def write_image(path: Path, image: Image.Image, format_name: str, profile: bytes | None = None) -> None:
    """Write atomically, in the format that Pillow knows by that name."""
    image.info = {}
    options = _OPTIONS.get(format_name, {}) | ({"icc_profile": profile} if profile else {})
    with replacing(path, durable=False) as draft, draft.open("w+b") as file:
        image.save(file, format_name, **options)


@contextmanager
def writing_pages(path: Path) -> Iterator[Callable[[np.ndarray], None]]:
    """A function that appends an RGB page to a TIFF, which appears when it is whole."""
    from PIL.TiffImagePlugin import AppendingTiffWriter

    with replacing(path) as draft, draft.open("w+b") as file:
        pages = AppendingTiffWriter(file)

        def append(rgb: np.ndarray) -> None:
            Image.fromarray(rgb).save(pages, "TIFF", **_OPTIONS["TIFF"])
            pages.newFrame()

        yield append
