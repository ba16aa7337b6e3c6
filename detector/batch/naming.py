"""The names of copies and crops, below their folders."""

import hashlib
import os
import re
import sys

from detector.batch.sources import Source
from detector.io.video import is_video, writable_name

CROP_ENDING = re.compile(r"(-frame(?P<frame>\d+))?-\d+-(?P<word>[\w-]+)\.(jpg|png)")

_LONGEST_NAME = 160  # bytes, which with the rest stays under the 255 that file systems allow
_LONGEST_LABEL = 48


def copy_name(source: Source) -> str:
    return writable_name(source.mirrored) if is_video(source.mirrored) else source.mirrored


def crop_name(source: Source, frame: int | None, rank: int, label: str, suffix: str) -> str:
    """Such as `a/b.jpg-1-face.jpg`. The input's own suffix keeps `b.jpg` and `b.png` apart."""
    where = "" if frame is None else f"-frame{frame:06d}"
    return f"{crop_stem(source)}{where}-{rank}-{crop_word(label)}{suffix}"


def crop_word(label: str) -> str:
    label = label.encode(sys.getfilesystemencoding(), "replace").decode(sys.getfilesystemencoding())
    return _cut(re.sub(r"[^\w-]+", "_", label), _LONGEST_LABEL) or "_"


def crop_stem(source: Source) -> str:
    """What the names of all of an input's crops start with."""
    folder, slash, name = source.mirrored.rpartition("/")
    if len(os.fsencode(name)) > _LONGEST_NAME:
        name = _cut(name, _LONGEST_NAME - 16) + hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
    return f"{folder}{slash}{name}"


def _cut(text: str, size: int) -> str:
    return text.encode(errors="replace")[:size].decode(errors="ignore")
