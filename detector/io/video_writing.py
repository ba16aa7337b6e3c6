"""Writing H.264 video that browsers play, with the timing, pixel aspect and colours of its original."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from detector.io.copies import Append
from detector.io.live import LiveVideo
from detector.io.unreadable import UnreadableError
from detector.io.video import Video, file_address, open_container

_TICKS = 90_000  # in a second; the usual frame rates all divide it
_QUALITY = {
    "preset": "veryfast",
    "crf": "20",
    "bf": "0",  # without B-frames, every duration is exact
    "x264-params": "cpu-independent=1",  # so that the same frames give the same bytes
}
_THREADED_PIXELS = 1280 * 720
_BT601, _UNSPECIFIED = 5, 2
_MATRICES = {1: 1, 5: _BT601, 6: _BT601, 9: 9}  # from a file's tag to the converter's name for it
_CONTAINERS = {".mkv": "matroska", ".mov": "mov"}


@contextmanager
def writing_video(
    path: Path, like: Video | LiveVideo, aspect: float = 1.0, sound_from: str | None = None, threads: int = 1
) -> Iterator[Append]:
    """A function that appends a frame. The file has no metadata, and no sound unless `sound_from` has."""
    kind = _CONTAINERS.get(path.suffix.lower(), "mp4")
    options = {"fflags": "+bitexact"} | ({} if kind == "matroska" else {"movflags": "+faststart"})
    path.touch()  # says why the folder cannot be written to, before any frame is encoded
    with ExitStack() as stack:
        container = av.open(file_address(path), "w", kind, container_options=options)
        stack.callback(_abandon, container)
        with _blaming():
            pictures = _Pictures(container, like, aspect, threads)
            sound = None
            if sound_from is not None:
                original = stack.enter_context(open_container(file_address(sound_from)))
                sound = _Sound(container, original, like.origin) if original.streams.audio else None

        def append(rgb: np.ndarray, time: float) -> None:
            with _blaming():
                pictures.add(rgb, time)
                if sound:
                    sound.copy_until(time)

        yield append
        with _blaming():
            pictures.finish(like.end)
            if sound:
                sound.copy_until(np.inf)
            container.close()


def _abandon(container: Any) -> None:
    with suppress(av.FFmpegError):
        container.close()


@contextmanager
def _blaming() -> Iterator[None]:
    """An error of the disk stops the run, and any other is the fault of this one video."""
    try:
        yield
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise UnreadableError(
            "the video", f"it cannot be copied as H.264 with AAC sound ({error.strerror})"
        ) from error


class _Pictures:
    """The video stream. One packet is held back, since its duration is the time until the next."""

    def __init__(self, container: Any, like: Video | LiveVideo, aspect: float, threads: int) -> None:
        self._container, self._threads = container, threads
        self._stream = container.add_stream("libx264", like.rate, _QUALITY)
        self._reformatter = VideoReformatter()
        self._held: Any = None
        codec = self._stream.codec_context
        self._stream.time_base = codec.time_base = Fraction(1, _TICKS)
        codec.pix_fmt = "yuv420p"
        codec.sample_aspect_ratio = Fraction(aspect).limit_denominator(1000)
        matrix, codec.color_primaries, codec.color_trc = like.colours
        codec.colorspace = matrix if matrix in (*_MATRICES, _UNSPECIFIED) else _BT601
        self._matrix = _MATRICES.get(matrix, _BT601)

    def add(self, rgb: np.ndarray, time: float) -> None:
        codec = self._stream.codec_context
        if rgb.shape[0] % 2 or rgb.shape[1] % 2:  # colour is stored for blocks of 2×2 pixels
            rgb = np.pad(rgb, ((0, rgb.shape[0] % 2), (0, rgb.shape[1] % 2), (0, 0)), "edge")
        if not codec.is_open:
            codec.height, codec.width = rgb.shape[:2]
            codec.thread_type = "FRAME"
            codec.thread_count = self._threads if codec.width * codec.height >= _THREADED_PIXELS else 1
        frame = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(rgb, "rgb24"),
            codec.width,
            codec.height,
            "yuv420p",
            dst_colorspace=self._matrix,
            dst_color_range="MPEG",
            threads=1,
        )
        frame.pts, frame.time_base = round(time * _TICKS), codec.time_base
        self._mux(self._stream.encode(frame))

    def finish(self, end: float) -> None:
        self._mux(self._stream.encode())
        self._release(round(end * _TICKS))

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            self._release(packet.pts)
            self._held = packet

    def _release(self, until: int) -> None:
        if self._held is not None:
            self._held.duration = max(1, until - self._held.pts)
            self._container.mux(self._held)


class _Sound:
    """The original's first sound track. AAC is copied as it is, and anything else is encoded as AAC."""

    def __init__(self, container: Any, original: Any, origin: float) -> None:
        self._container, self._source = container, original.streams.audio[0]
        codec = self._source.codec_context
        if codec is None:
            raise UnreadableError("the video", "its sound is in no known format, so leave out --keep-audio")
        self._is_copied = codec.name == "aac" and bool(codec.extradata)
        if self._is_copied:
            self._stream = container.add_stream_from_template(self._source)
        else:
            rate = codec.sample_rate if codec.sample_rate in (44_100, 48_000) else 48_000
            self._stream = container.add_stream(
                "aac", rate, layout="mono" if codec.channels == 1 else "stereo"
            )
        self._packets = self._timed_packets(original, round(origin / float(self._source.time_base)))
        self._time = -np.inf

    def copy_until(self, time: float) -> None:
        while self._time <= time and (packet := next(self._packets, None)) is not None:
            self._time = packet.pts * float(packet.time_base)
            self._container.mux(packet)

    def _timed_packets(self, original: Any, shift: int) -> Iterator[Any]:
        latest = -np.inf
        for packet in self._copied(original, shift) if self._is_copied else self._encoded(original, shift):
            if packet.pts > latest:  # muxers refuse a time that does not rise
                latest = packet.pts
                yield packet

    def _copied(self, original: Any, shift: int) -> Iterator[Any]:
        for packet in original.demux(self._source):
            if packet.pts is not None:
                packet.pts = packet.dts = packet.pts - shift
                packet.stream = self._stream
                yield packet

    def _encoded(self, original: Any, shift: int) -> Iterator[Any]:
        # The filter pads gaps and trims overlaps, so that the sound stays in step with the picture.
        graph = Graph()
        steps = [graph.add_abuffer(template=self._source), graph.add("aresample", "async=1:first_pts=0")]
        graph.link_nodes(*steps, graph.add("abuffersink")).configure()
        for packet in original.demux(self._source):
            with suppress(av.InvalidDataError):
                for frame in packet.decode():
                    frame.pts = None if frame.pts is None else frame.pts - shift
                    graph.push(frame)
            if not packet.size:
                graph.push(None)
            with suppress(av.BlockingIOError, av.EOFError):
                while True:
                    yield from self._stream.encode(graph.pull())
        yield from self._stream.encode()
