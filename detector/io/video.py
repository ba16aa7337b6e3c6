"""Reading video a frame at a time, through PyAV, which is imported only when there is a video."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import numpy as np

from detector.io.files import suffix_of
from detector.io.limits import over_limit, pixel_limit
from detector.io.picture import Frame, Picture
from detector.io.unreadable import UnreadableError, require_readable
from detector.io.video_damage import Inspection

_BROWSER_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv")
_OTHER_SUFFIXES = (".avi", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".wmv", ".flv", ".3gp", ".ogv")
VIDEO_SUFFIXES = frozenset((*_BROWSER_SUFFIXES, *_OTHER_SUFFIXES))
NOT_A_VIDEO = "it is not a video in a known format, or it is damaged"

_FALLBACK_RATE = Fraction(25)


def is_video(name: str) -> bool:
    return suffix_of(name) in VIDEO_SUFFIXES


def writable_name(name: str) -> str:
    """The name of a copy of this video, in a container from which browsers play H.264."""
    return name if suffix_of(name) in _BROWSER_SUFFIXES else f"{name}.mp4"


def file_address(path: str | os.PathLike[str]) -> str:
    """A name that FFmpeg takes for a file, even if it has a colon."""
    return f"file:{os.fspath(path)}"


class Video:
    """The picture stream of an open container.

    Attributes:
        rate: the usual number of frames a second. The frames' own times may vary.
        length: about how many frames there are, or 0 if that is not known.
        position: the number of the next frame.
        origin: the container's time, in seconds, that counts as 0.
        end: when the last frame so far stops being shown.
        colours: the matrix, primaries and transfer curve, by FFmpeg's numbers.
    """

    def __init__(self, name: str, container: Any, max_pixels: int | None, inspection: Inspection) -> None:
        from av.stream import Disposition
        from av.video.reformatter import VideoReformatter

        pictures = [
            each for each in container.streams.video if not each.disposition & Disposition.attached_pic
        ]
        if not pictures or pictures[0].codec_context is None:
            raise UnreadableError(name, "it has no picture in a known format")
        self._name, self._container, self._stream = name, container, pictures[0]
        self._max_pixels, self._inspection = pixel_limit(max_pixels), inspection
        self._reformatter, self._size = VideoReformatter(), (0, 0)
        stream, codec = self._stream, self._stream.codec_context
        self._require_within_limit(codec.width, codec.height)
        codec.thread_count = 1  # the cores are for detection
        rate = stream.guessed_rate or stream.average_rate
        self.rate: Fraction = (
            Fraction(rate.numerator, rate.denominator) if rate and rate < 1000 else _FALLBACK_RATE
        )
        self._seconds = float((stream.duration or 0) * stream.time_base)
        self.length = round(
            (self._seconds or (container.duration or 0) / 1e6) * (stream.average_rate or self.rate)
        )
        self.origin = float((stream.start_time or 0) * stream.time_base)
        self._aspect = float(stream.sample_aspect_ratio or 1)
        self.colours = (codec.colorspace, codec.color_primaries, codec.color_trc)
        self.position, self.end = 0, 0.0

    def frames(self, every: int = 1, start: int = 0) -> Iterator[Frame]:
        """Every so many frames, upright. A damaged video gives all that can be decoded, and then raises."""
        # Seeking lands only near a frame in many codecs, so the frames before `start` are decoded too.
        for time, frame in self.decoded():
            if self.position > start and (self.position - 1) % every == 0:
                yield Frame(self.position - 1, time, self.picture(frame))
        if self.position == 0:
            raise UnreadableError(self._name, "no frame of it can be decoded")
        if damage := self.damage():
            raise UnreadableError(self._name, damage)

    def damage(self) -> str | None:
        """What is wrong with it, once it has been decoded to its end."""
        return self._inspection.verdict(self._container, self._stream, float(1 / self.rate))

    def decoded(self) -> Iterator[tuple[float, Any]]:
        """PyAV's frames, with times that always rise."""
        step, time = float(1 / self.rate), None
        # AVI and bare streams have only decoding times, which B-frames delay.
        shift = (
            None if self._stream.start_time is None or self._container.format.name == "avi" else self.origin
        )
        for frame in self._inspection.decode(self._container, self._stream):
            due = 0.0 if time is None else time + step
            stamp = frame.best_effort_timestamp
            stated = None if stamp is None else float(stamp * self._stream.time_base)
            if stated is not None and (shift is None or (time is not None and stated - shift < time - 1)):
                shift = stated - due  # the clock starts, or starts again where recordings were joined
            earlier, time = time, due if stated is None or shift is None else max(0.0, stated - shift)
            if earlier is not None:
                time = max(time, earlier + 0.001)
            self._inspection.check_frame(frame, time, due, step)
            self.position += 1
            self.end = self._seconds if self._seconds > time + step / 2 else time + step
            yield time, frame

    def picture(self, frame: Any) -> Picture:
        """Frames keep the size of the first, although a browser's recording may change it midway."""
        self._require_within_limit(frame.width, frame.height)
        self._size = self._size if all(self._size) else (frame.width, frame.height)
        stored = self._reformatter.reformat(frame, *self._size, "rgb24", threads=1).to_ndarray()
        quarters = round(frame.rotation / 90) % 4
        rgb = np.ascontiguousarray(np.rot90(stored, quarters))
        return Picture(
            rgb, rgb.shape[1], rgb.shape[0], aspect=1 / self._aspect if quarters % 2 else self._aspect
        )

    def _require_within_limit(self, width: int, height: int) -> None:
        if width * height > self._max_pixels:
            raise UnreadableError(self._name, over_limit(self._max_pixels, (width, height)))


@contextmanager
def open_video(path: str, max_pixels: int | None = None) -> Iterator[Video]:
    """The file, ready at its first frame. Whatever is wrong with it raises UnreadableError."""
    import av

    require_readable(path)
    inspection = Inspection()
    try:
        with inspection.listening():
            container = av.open(file_address(path), metadata_errors="ignore")
    except av.FFmpegError as error:
        raise UnreadableError(path, NOT_A_VIDEO) from error
    with container:
        yield Video(path, container, max_pixels, inspection)
