"""Giving an end marker to a JPEG that has all its pixels, but stops short or runs on into a trailer.

libjpeg fills in whatever is missing without telling Pillow. So the data is decoded with two different
fillings after it, and if the pictures are the same, no pixel came from the filling.
"""

import hashlib
import io
import re
from itertools import product

from PIL import Image

_MARKER = re.compile(rb"\xff(?![\x00\xd0-\xd7\xff])")  # not a stuffed byte, a restart or padding
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_SEQUENTIAL, _PROGRESSIVE, _SCAN, _END = (b"\xc0", b"\xc1"), b"\xc2", b"\xda", b"\xff\xd9"
_FILLINGS = (b"\x00" * 64, b"\xa5\x6c" * 32)
_COEFFICIENTS = 64


def with_end_marker(content: bytes) -> bytes | None:
    """The JPEG up to its last pixel and properly ended, or None if some of the picture is missing."""
    scan = _last_scan(content)
    if scan is None:
        return None
    body = content[: scan.stop].rstrip(b"\xff")
    next_restart = bytes([0xFF, 0xD0 + len(_RESTART.findall(content[scan])) % 8])
    first, second = (_digest(body + filling + next_restart + filling + _END) for filling in _FILLINGS)
    return body + _END if first == second else None


def _last_scan(content: bytes) -> slice | None:
    """The data of the scan that completes every channel. A progressive JPEG has several before it."""
    position, channels, is_progressive = 2, 0, False
    finished: set[tuple[int, int]] = set()
    while marker := _MARKER.search(content, position):
        start = marker.start()
        kind = content[start + 1 : start + 2]
        position = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        header = content[start + 4 : position]
        if kind in (*_SEQUENTIAL, _PROGRESSIVE) and len(header) > 5:
            channels, is_progressive = header[5], kind == _PROGRESSIVE
        elif kind == _SCAN and len(header) > 5:
            first, last, approximation = header[-3:] if is_progressive else (0, _COEFFICIENTS - 1, 0)
            if approximation % 16 == 0:  # down to the last bit
                finished.update(product(header[1:-3:2], range(first, last + 1)))
            if len(finished) == channels * _COEFFICIENTS:
                following = _MARKER.search(content, position)
                return slice(position, following.start() if following else len(content))
    return None


def _digest(content: bytes) -> bytes:
    with Image.open(io.BytesIO(content), formats=["JPEG"]) as image:
        return hashlib.sha256(image.tobytes()).digest()
