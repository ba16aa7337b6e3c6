"""Reading video a frame at a time, through PyAV, which is imported only when there is a video."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

from detector.io.files import suffix_of
from detector.io.limits import over_limit, pixel_limit
from detector.io.picture import Frame, Picture
from detector.io.unreadable import UnreadableError, require_readable
from detector.io.video_damage import Inspection
from detector.io.video_frames import Converter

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


def open_container(file: str, **settings: Any) -> Any:
    """`av.open` for reading, whatever the encoding of the file's tags."""
    import av

    if av.__version__.startswith("18."):  # later versions have no such setting, and need none
        settings["metadata_errors"] = "ignore"
    return av.open(file, **settings)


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

        pictures = [
            each for each in container.streams.video if not each.disposition & Disposition.attached_pic
        ]
        if not pictures or pictures[0].codec_context is None:
            raise UnreadableError(name, "it has no picture in a known format")
        self._name, self._container, self._stream = name, container, pictures[0]
        self._max_pixels, self._inspection = pixel_limit(max_pixels), inspection
        self._converter, self._time_base = Converter(), float(self._stream.time_base)
        stream, codec = self._stream, self._stream.codec_context
        self._require_within_limit(codec.width, codec.height)
        codec.thread_count = 1  # the cores are for detection
        rate = stream.guessed_rate or stream.average_rate
        self.rate: Fraction = (
            Fraction(rate.numerator, rate.denominator) if rate and rate < 1000 else _FALLBACK_RATE
        )
        self._seconds = (stream.duration or 0) * self._time_base
        self.length = round(
            (self._seconds or (container.duration or 0) / 1e6) * float(stream.average_rate or self.rate)
        )
        self.origin = (stream.start_time or 0) * self._time_base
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
        for stamp, frame in _stamped(self._inspection.decode(self._container, self._stream)):
            due = 0.0 if time is None else time + step
            stated = None if stamp is None else stamp * self._time_base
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
        from av import FFmpegError

        self._require_within_limit(frame.width, frame.height)
        try:
            rgb = self._converter.upright_rgb(frame)
        except FFmpegError as error:
            kind = f"{frame.format.name} with colour matrix {frame.colorspace}"
            raise UnreadableError(self._name, f"its pixels, {kind}, cannot be converted to RGB") from error
        aspect = 1 / self._aspect if self._converter.quarters % 2 else self._aspect
        return Picture(rgb, rgb.shape[1], rgb.shape[0], aspect=aspect)

    def _require_within_limit(self, width: int, height: int) -> None:
        if width * height > self._max_pixels:
            raise UnreadableError(self._name, over_limit(self._max_pixels, (width, height)))


def _stamped(frames: Iterable[Any]) -> Iterator[tuple[int | None, Any]]:
    """Each frame with its time of showing or of decoding, whichever has been out of order less often.

    This is FFmpeg's "best effort" time, which only some versions of PyAV give.
    """
    latest, faults = [-math.inf, -math.inf], [0, 0]
    for frame in frames:
        stamps = frame.pts, frame.dts
        for kind, stamp in enumerate(stamps):
            if stamp is not None:
                faults[kind] += stamp <= latest[kind]
                latest[kind] = stamp
        prefers_showing = frame.pts is not None and (frame.dts is None or faults[0] <= faults[1])
        yield frame.pts if prefers_showing else frame.dts, frame


@contextmanager
def open_video(path: str, max_pixels: int | None = None) -> Iterator[Video]:
    """The file, ready at its first frame. Whatever is wrong with it raises UnreadableError."""
    import av

    require_readable(path)
    inspection = Inspection()
    try:
        with inspection.listening():
            container = open_container(file_address(path))
    except av.FFmpegError as error:
        raise UnreadableError(path, NOT_A_VIDEO) from error
    with container:
        yield Video(path, container, max_pixels, inspection)
