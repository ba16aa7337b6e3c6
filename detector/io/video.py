"""Reading and writing video a frame at a time, through OpenCV's FFmpeg."""

import errno
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from detector.io.atomic import WriteError, replacing
from detector.io.files import suffix_of
from detector.io.limits import over_limit, pixel_limit
from detector.io.unreadable import UnreadableError, require_readable

_WRITABLE_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv")
VIDEO_SUFFIXES = frozenset(
    (*_WRITABLE_SUFFIXES, ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".wmv", ".flv", ".3gp", ".ogv")
)
_FALLBACK_RATE = 25.0


def is_video(name: str) -> bool:
    return suffix_of(name) in VIDEO_SUFFIXES


def writable_name(name: str) -> str:
    """The name under which a copy of this video can be written."""
    return name if suffix_of(name) in _WRITABLE_SUFFIXES else f"{name}.mp4"


class Video:
    """An open video file.

    Attributes:
        rate: frames a second.
        length: the number of frames that the file claims, or 0.
        position: the number of the next frame.
    """

    def __init__(self, path: str, capture: Any) -> None:
        cv2 = _opencv()
        self._path, self._capture = path, capture
        rate = capture.get(cv2.CAP_PROP_FPS)
        self.rate = rate if 0 < rate < 10_000 else _FALLBACK_RATE
        self.length = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        self.position = 0

    def frames(self, every: int = 1, start: int = 0) -> Iterator[tuple[int, float, np.ndarray]]:
        """The number, the time in seconds and the upright RGB pixels of every so many frames."""
        cv2 = _opencv()
        seconds = 0.0
        # Seeking lands only near a frame in many codecs, so the frames before `start` are decoded too.
        while self._capture.grab():
            stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            seconds = stamp if stamp > 0 else self.position / self.rate
            if self.position >= start and self.position % every == 0:
                decoded, bgr = self._capture.retrieve()
                if not decoded:
                    raise UnreadableError(self._path, f"frame {self.position} is damaged")
                yield self.position, seconds, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
            self.position += 1
        if self.position == 0:
            raise UnreadableError(self._path, "no frame of it can be decoded")
        # Many containers only estimate their length, so a small shortfall means nothing.
        missing = self.length - max(self.position, seconds * self.rate + 1)
        if missing > max(2, min(self.length / 10, 2 * self.rate)):
            cause = f"the video is damaged or cut short after {self.position} of {self.length} frames"
            raise UnreadableError(self._path, cause)


@contextmanager
def open_video(path: str, max_pixels: int | None = None) -> Iterator[Video]:
    """The file, ready at its first frame. Whatever is wrong with it raises UnreadableError."""
    require_readable(path)
    cv2 = _opencv()
    with _plain_name(Path(path)) as name:
        capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    try:
        if not capture.isOpened():
            raise UnreadableError(path, "it is not a video in a known format, or it is damaged")
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        size = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        if size[0] * size[1] > pixel_limit(max_pixels):
            raise UnreadableError(path, over_limit(pixel_limit(max_pixels), size))
        yield Video(path, capture)
    finally:
        capture.release()


@contextmanager
def writing_video(path: Path, rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """A function that appends an RGB frame to a silent MPEG-4 video, which appears when it is whole."""
    cv2 = _opencv()
    writer: Any = None
    count = 0
    with replacing(path) as draft, _plain_name(draft) as name:
        draft.touch()  # says why the folder cannot be written to, which OpenCV would not
        with ExitStack() as stack:

            def append(rgb: np.ndarray) -> None:
                nonlocal writer, count
                if writer is None:
                    codec = cv2.VideoWriter.fourcc(*"mp4v")
                    writer = cv2.VideoWriter(name, cv2.CAP_FFMPEG, codec, round(rate, 3), rgb.shape[1::-1])
                    stack.callback(writer.release)
                if not writer.isOpened():
                    raise WriteError(f"Cannot write {path}: MPEG-4 does not take this frame size or rate.")
                writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
                count += 1

            yield append
        if _count_packets(name) != count:  # OpenCV reports no failed write
            raise OSError(errno.EIO, "the video came out incomplete; the disk may be full")


def _count_packets(name: str) -> int:
    cv2 = _opencv()
    capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1, cv2.CAP_PROP_N_THREADS, 1])
    count = sum(1 for _ in iter(capture.grab, False))
    capture.release()
    return count


@contextmanager
def _plain_name(path: Path) -> Iterator[str]:
    """A name that FFmpeg takes for a file, not a URL or a pattern. One that is not UTF-8 crashes OpenCV."""
    name = str(path.absolute())
    if os.name == "nt" or (name.isascii() and "%" not in name):
        yield name
        return
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, f"video{path.suffix}")
        link.symlink_to(name)
        yield str(link)


def _opencv() -> Any:
    """OpenCV, which is slow to import, with FFmpeg's chatter about damaged files turned off."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    import cv2

    return cv2
